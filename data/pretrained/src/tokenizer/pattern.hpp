#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;  // NOLINT(readability-identifier-naming)

namespace spool::data {

/// A regular expression that cuts text into words. Threads may share it.
class Pattern {
 public:
  explicit Pattern(const std::string& expression);
  /// GPT-2's: letters, digits or other marks, each with one space before them.
  static Pattern gpt2();

  /// The matches in valid UTF-8, and whatever lies between them.
  std::vector<std::string_view> cut(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace spool::data
