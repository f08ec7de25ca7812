#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>

#include "spool/autograd/error.hpp"
#include "spool/data/files.hpp"
#include "spool/data/stream.hpp"
#include "spool/data/text.hpp"

namespace spool::data {

namespace {

constexpr int end_of_input = std::char_traits<char>::eof();

/// A file's buffer throws at a read error. That of `std::cin` only tells C's `stdin`.
int take_byte(std::streambuf& bytes) {
  const int byte = bytes.sbumpc();
  if (byte == end_of_input && &bytes == std::cin.rdbuf() && std::ferror(stdin) != 0)
    throw std::system_error(errno, std::generic_category());
  return byte;
}

}  // namespace

std::optional<std::string> LineReader::next() try {
  require(!input_->fail() || input_->eof(), "cannot read {}: it is not open, or has failed", name_);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::streambuf& bytes = *input_->rdbuf();
  int byte = take_byte(bytes);
  if (byte == end_of_input) return std::nullopt;
  ++number_;

  std::string line;
  for (; byte != end_of_input && byte != '\n' && byte != '\r'; byte = take_byte(bytes)) {
    if (line.size() == max_line_bytes)
      fail("{}: the line is longer than the limit of {} bytes", place(), max_line_bytes);
    line.push_back(static_cast<char>(byte));
  }
  ending_ = byte == end_of_input ? "" : byte == '\n' ? "\n" : "\r";
  if (byte == '\r' && bytes.sgetc() == '\n') {
    bytes.sbumpc();
    ending_ = "\r\n";
  }
  // On any line, because joining two files puts a mark in the middle.
  mark_ = line.starts_with(byte_order_mark) ? byte_order_mark : "";
  line.erase(0, mark_.size());
  if (!is_utf8(line)) fail("{}: this is not UTF-8 text; save it as UTF-8", place());
  return line;
} catch (const std::system_error& error) {
  fail("cannot read {}: {}", name_, error.code().message());
}

std::string LineReader::place() const { return fmt::format("{}:{}", name_, number_); }

Stream<std::string> stream_lines(const std::filesystem::path& path) {
  return Stream<std::string>([path]() -> Source<std::string> {
    const auto input = std::make_shared<std::ifstream>(open_file(path));
    return [input, reader = LineReader(*input, path.string())]() mutable { return reader.next(); };
  });
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  std::vector<std::string> lines;
  for (const std::string& line : stream_lines(path)) lines.push_back(line);
  return lines;
}

}  // namespace spool::data
