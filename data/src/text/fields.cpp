#include "text/fields.hpp"

#include "spool/autograd/error.hpp"

namespace spool::data {

std::vector<std::string_view> separated(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size(); start += parts.back().size() + 1)
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  return parts;
}

std::vector<std::string_view> columns_of(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  const bool has_tabs = line.find('\t') != std::string_view::npos;
  std::vector<std::string_view> fields = separated(line, has_tabs ? '\t' : ' ');
  for (std::string_view& field : fields) {
    field = field.substr(0, field.find_last_not_of(' ') + 1);
    field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  }
  if (!has_tabs) std::erase(fields, "");
  return fields;
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<size_t> chosen_column(std::optional<int64_t> number, const std::string& option,
                                    size_t fields, const std::string& place) {
  if (!number) return std::nullopt;
  require(*number >= 1 && *number <= static_cast<int64_t>(fields),
          "{}: {} is {}, but the line's columns are 1 to {}", place, option, *number, fields);
  return *number - 1;
}

}  // namespace spool::data
