#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "spool/autograd/error.hpp"

namespace spool::data {

/// The largest configuration or vocabulary file.
inline constexpr uintmax_t max_settings_bytes = 100'000'000;

std::string read_settings_file(const std::filesystem::path& path);

/// A JSON object from a file, whose errors name that file.
class Settings {
 public:
  /// Empty if there is no such file.
  explicit Settings(const std::filesystem::path& path);

  /// `pointer` is a JSON pointer without its first slash. Null if nothing is there.
  const nlohmann::json& operator[](const std::string& pointer) const;

  template <class T>
  T get(const std::string& pointer, const T& otherwise) const {
    const nlohmann::json& value = (*this)[pointer];
    return value.is_null() ? otherwise : as<T>(pointer, value);
  }

  template <class T>
  T as(const std::string& what, const nlohmann::json& value) const {
    try {
      return value.get<T>();
    } catch (const nlohmann::json::exception& error) {
      fail("{}: \"{}\" has the wrong type: {}", name, what, error.what());
    }
  }

  /// Throws if the setting is there and is not one of these.
  void allow_only(const std::string& pointer, std::initializer_list<nlohmann::json> values) const;

  std::string name;
  nlohmann::json root = nlohmann::json::object();
};

}  // namespace spool::data
