// JSON Lines as a table: an object on each line, with its keys as the columns.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "spool/autograd/error.hpp"
#include "text/table_parser.hpp"

namespace spool::data {
namespace {

bool is_blank_or_comment(const std::string& line) {
  const std::string text = trim(line);
  return text.empty() || text.starts_with('#') || text.starts_with("//");
}

}  // namespace

bool TableReader::starts_as_json() {
  std::string start;
  for (size_t i = 0; i < max_title_lines && start.size() < 3 && lines_.peek(i) != nullptr; ++i) {
    if (is_blank_or_comment(*lines_.peek(i))) continue;
    for (const char c : lines_.peek(i)->substr(0, 100)) {
      if (c != ' ' && c != '\t') start += c;
    }
  }
  return start.starts_with("{\"") || start.starts_with("[{\"");
}

std::optional<Fields> TableReader::next_object() {
  std::optional<std::string> line = lines_.next();
  while (line && is_blank_or_comment(*line)) line = lines_.next();
  if (!line) return std::nullopt;
  place_ = lines_.place();

  // What lies inside a value is never wanted, and is not kept.
  const auto is_outer = [](int depth, auto /*event*/, auto& /*value*/) { return depth <= 1; };
  const auto object = nlohmann::json::parse(*line, is_outer, false);
  require(object.is_object(),
          "{}: this is not a whole JSON object. JSON Lines has one on each line, with no array "
          "around them and no commas between. JSON has no NaN, and no half of a \\u pair",
          place_);
  Fields keys;
  for (const auto& item : object.items()) keys.push_back(column_key(item.key()));

  Fields row;
  for (const std::string& column : columns_) {
    auto value = object.find(column);
    if (value == object.end()) {
      const auto key = std::ranges::find(keys, column_key(column));
      if (key == keys.end())
        refuse_columns(fmt::format("{}: there is no key \"{}\"; the object", place_, column), keys);
      require(std::ranges::count(keys, *key) == 1, "{}: two keys are named \"{}\"; rename one",
              place_, *key);
      value = std::next(object.begin(), key - keys.begin());
    }
    require(value->is_primitive(), "{}: \"{}\" is a JSON {}, but a field is one text or number",
            place_, column, value->type_name());
    const std::string text = value->is_string() ? value->get<std::string>()
                             : value->is_null() ? ""
                                                : value->dump();
    require(is_utf8(text), "{}: \"{}\" holds a NUL", place_, column);
    row.push_back(options_.trims ? trim(text) : text);
  }
  return row;
}

}  // namespace spool::data
