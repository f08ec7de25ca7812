#include "text/table_parser.hpp"

namespace spool::data {

std::string with_loose_quotes_kept(std::string_view line, char separator) {
  constexpr size_t none = std::string_view::npos;
  std::string fixed;
  size_t copied = 0;
  for (size_t start = 0; start < line.size();) {
    const size_t first = line.find_first_not_of(' ', start);
    size_t end = first;
    if (first != none && line[first] == '"') {
      end = line.find('"', first + 1);
      while (end != none && line.substr(end).starts_with("\"\"")) end = line.find('"', end + 2);
      if (end == none) break;  // it runs on to the next line
      const size_t after = line.find_first_not_of(' ', end + 1);
      if (after != none && line[after] != separator) {
        end = std::min(line.find(separator, separator == '\t' ? first : end), line.size());
        fixed.append(line.substr(copied, first - copied)) += '"';
        for (const char c : line.substr(first, end - first)) fixed.append(c == '"' ? 2 : 1, c);
        fixed += '"';
        copied = end;
      }
    }
    end = line.find(separator, end);
    start = end == none ? line.size() : end + 1;
  }
  return fixed.append(line.substr(copied));
}

std::string column_key(std::string_view name) { return collapse_spaces(fold_case(name)); }

}  // namespace spool::data
