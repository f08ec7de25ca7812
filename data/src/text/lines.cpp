#include <atomic>
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>

#include "spool/autograd/error.hpp"
#include "spool/data/files.hpp"
#include "spool/data/stream.hpp"
#include "spool/data/text.hpp"
#include "text/gzip.hpp"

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

std::optional<LineReader::Line> LineReader::read() {
  require(!input_->fail() || input_->eof(), "cannot read {}: it is not open, or has failed", name_);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const int64_t number = number_ + std::ssize(ahead_) + 1;
  Line line;
  try {
    std::streambuf& bytes = inflated_ ? *inflated_ : *input_->rdbuf();
    int byte = take_byte(bytes);
    if (byte == end_of_input) return std::nullopt;
    if (number == 1 && !inflated_ && byte == gzip_magic[0] && bytes.sgetc() == gzip_magic[1]) {
      inflated_ = std::make_shared<GzipBuffer>(bytes);
      return read();
    }
    for (; byte != end_of_input && byte != '\n' && byte != '\r'; byte = take_byte(bytes)) {
      if (line.text.size() == max_line_bytes)
        fail("{}:{}: the line is longer than the limit of {} bytes", name_, number, max_line_bytes);
      line.text.push_back(static_cast<char>(byte));
    }
    line.ending = byte == end_of_input ? "" : byte == '\n' ? "\n" : "\r";
    if (byte == '\r' && bytes.sgetc() == '\n') {
      bytes.sbumpc();
      line.ending = "\r\n";
    }
  } catch (const std::system_error& error) {
    fail("cannot read {}: {}", name_, error.code().message());
  } catch (const GzipError& error) {
    fail("{}:{}: the gzip data is {}", name_, number, error.what());
  }
  // On any line, because joining two files puts a mark in the middle.
  line.mark = line.text.starts_with(byte_order_mark) ? byte_order_mark : "";
  line.text.erase(0, line.mark.size());
  require(options_.utf8_only ? is_utf8(line.text) : line.text.find('\0') == std::string::npos,
          "{}:{}: this is not UTF-8 text; save it as UTF-8", name_, number);
  return line;
}

const std::string* LineReader::peek(size_t skipped) {
  while (ahead_.size() <= skipped) {
    std::optional<Line> line = read();
    if (!line) return nullptr;
    ahead_.push_back(std::move(*line));
  }
  return &ahead_[skipped].text;
}

std::optional<std::string> LineReader::next() {
  if (peek() == nullptr) return std::nullopt;
  last_ = std::move(ahead_.front());
  ahead_.pop_front();
  ++number_;
  return std::move(last_.text);
}

std::string LineReader::place_after(size_t lines) const {
  return fmt::format("{}:{}", name_, number_ + static_cast<int64_t>(lines));
}

Stream<std::string> stream_lines(const std::filesystem::path& path) {
  return Stream<std::string>([path,
                              opened =
                                  std::make_shared<std::atomic<bool>>()]() -> Source<std::string> {
    std::error_code missing;  // which opening it reports
    require(!opened->exchange(true) || !std::filesystem::is_other(path, missing),
            "{} can be read only once, so it cannot give another epoch; save it to a file, or keep "
            "its lines with read_lines",
            path.string());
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
