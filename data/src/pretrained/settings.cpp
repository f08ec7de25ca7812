#include "pretrained/settings.hpp"

#include <algorithm>
#include <sstream>

#include "spool/data/files.hpp"

namespace spool::data {

std::string read_settings_file(const std::filesystem::path& path) {
  std::ifstream input = open_file(path);
  require(std::filesystem::is_regular_file(path) &&
              std::filesystem::file_size(path) <= max_settings_bytes,
          "{}: expected a regular file of at most {} bytes", path.string(), max_settings_bytes);
  return (std::ostringstream() << input.rdbuf()).str();
}

Settings::Settings(const std::filesystem::path& path) : name(path.string()) {
  if (!std::filesystem::exists(path)) return;
  const auto shallow = [&](int depth, auto /*event*/, auto& /*parsed*/) {
    require(depth < 32, "{}: the JSON nests deeper than 32 levels", name);
    return true;
  };
  try {
    root = nlohmann::json::parse(read_settings_file(path), shallow);
  } catch (const nlohmann::json::exception& error) {
    fail("{}: {}", name, error.what());
  }
  require(root.is_object(), "{}: expected a JSON object", name);
}

const nlohmann::json& Settings::operator[](const std::string& pointer) const {
  static const nlohmann::json none;
  const nlohmann::json::json_pointer place("/" + pointer);
  return root.contains(place) ? root[place] : none;
}

void Settings::allow_only(const std::string& pointer,
                          std::initializer_list<nlohmann::json> values) const {
  const nlohmann::json& value = (*this)[pointer];
  require(value.is_null() || std::ranges::find(values, value) != values.end(),
          "{}: \"{}\" is {}, which spool does not support. It supports {}", name, pointer,
          value.dump(), nlohmann::json(std::vector(values)).dump());
}

}  // namespace spool::data
