#pragma once

#include <deque>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// @file
/// All text is UTF-8. Anything else is an Error. Every reader inflates gzip.

namespace spool::data {

/// The longest line that readers take.
inline constexpr size_t max_line_bytes = size_t{1} << 20;

struct LineOptions {
  /// If not, a line may hold any bytes but NUL.
  bool utf8_only = true;
};

/// Reads lines that end in LF, CRLF or CR, or in nothing at the end, and drops a byte order mark.
class LineReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  LineReader(std::istream& input, std::string name, const LineOptions& options = {})
      : input_(&input), name_(std::move(name)), options_(options) {}

  /// The next line without its ending, or nothing at the end. A read error is an Error.
  std::optional<std::string> next();
  /// The line that comes after `skipped` more, or null past the end. It lasts until it is taken.
  const std::string* peek(size_t skipped = 0);

  /// "name:number" of the last line, for messages.
  std::string place() const { return place_after(0); }
  /// The same for the line that many further on.
  std::string place_after(size_t lines) const;
  /// What was dropped before and after the last line, for writing it back as it was.
  std::string_view mark() const { return last_.mark; }
  std::string_view ending() const { return last_.ending; }

 private:
  struct Line {
    std::string text;
    std::string_view mark;
    std::string_view ending;
  };

  std::optional<Line> read();

  std::istream* input_;
  /// Stands before the input, if that starts as gzip does.
  std::shared_ptr<std::streambuf> inflated_;
  std::string name_;
  LineOptions options_;
  int64_t number_ = 0;
  Line last_;
  std::deque<Line> ahead_;
};

/// Every line of a file, empty ones too.
std::vector<std::string> read_lines(const std::filesystem::path& path);

/// Whether `text` is valid UTF-8 with no NUL, which in a text file is the sign of UTF-16.
bool is_utf8(std::string_view text);

/// Normal form C, so that an accent is the same however it was typed.
std::string normalize(std::string_view text);
/// Normal form KC with case folded and invisible characters dropped. Accents stay.
std::string fold_case(std::string_view text);
/// Without the white space at both ends, of any Unicode kind.
std::string trim(std::string_view text);
/// Trimmed, and with each run of white space inside as one plain space.
std::string collapse_spaces(std::string_view text);
/// Any bytes as one line that is safe for a terminal. Control characters other than a tab, marks
/// that reorder text, and bytes that are not UTF-8 become escapes such as `\x1b`.
std::string printable(std::string_view text);

/// Each code point as a string.
std::vector<std::string> characters(std::string_view text);

}  // namespace spool::data
