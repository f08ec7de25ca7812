#include <istream>

#include "spool/autograd/error.hpp"
#include "spool/data/files.hpp"
#include "spool/data/stream.hpp"
#include "spool/data/text.hpp"

namespace spool::data {

std::optional<std::string> LineReader::next() {
  constexpr int end = std::char_traits<char>::eof();
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::streambuf& bytes = *input_->rdbuf();
  int byte = bytes.sbumpc();
  if (byte == end) return std::nullopt;
  ++number_;

  std::string line;
  for (; byte != end && byte != '\n' && byte != '\r'; byte = bytes.sbumpc()) {
    if (line.size() == max_line_bytes)
      fail("{}: the line is longer than the limit of {} bytes", place(), max_line_bytes);
    line.push_back(static_cast<char>(byte));
  }
  ending_ = byte == end ? "" : byte == '\n' ? "\n" : "\r";
  if (byte == '\r' && bytes.sgetc() == '\n') {
    bytes.sbumpc();
    ending_ = "\r\n";
  }
  // On any line, because joining two files puts a mark in the middle.
  mark_ = line.starts_with(byte_order_mark) ? byte_order_mark : "";
  line.erase(0, mark_.size());
  if (!is_utf8(line)) fail("{}: this is not UTF-8 text; save it as UTF-8", place());
  return line;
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
