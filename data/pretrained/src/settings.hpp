#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "spool/autograd/error.hpp"

namespace spool::data {

/// The largest tokenizer.json or vocab.txt, and the largest of a folder's other settings files.
inline constexpr uintmax_t max_vocabulary_bytes = 100'000'000;
inline constexpr uintmax_t max_settings_bytes = 20'000'000;
/// A parsed value takes up to 50 times its bytes, so their number is limited too.
inline constexpr int64_t max_settings_values = 2'000'000;

std::string read_settings_file(const std::filesystem::path& path);

/// The Error that takes the place of a `std::bad_alloc`.
[[noreturn]] void fail_for_memory(const std::filesystem::path& path);

/// A JSON object from a file, whose errors name that file.
class Settings {
 public:
  /// Empty if there is no such file.
  explicit Settings(const std::filesystem::path& path);
  Settings(const std::filesystem::path& path, std::string_view bytes);
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;
  ~Settings();

  /// `pointer` is a JSON pointer without its first slash. Null if nothing is there.
  const nlohmann::json& operator[](const std::string& pointer) const;

  template <class T>
  T get(const std::string& pointer, const T& otherwise) const {
    const nlohmann::json& value = (*this)[pointer];
    return value.is_null() ? otherwise : as<T>(pointer, value);
  }

  template <class T>
  T as(const std::string& what, const nlohmann::json& value) const {
    if constexpr (std::same_as<T, int64_t>) {  // nlohmann would round or wrap it
      if (value.is_number_float() || (value.is_number_unsigned() && value.get<T>() < 0))
        fail("{}: \"{}\" must be an integer, got {}", name, what, value.dump());
    }
    try {
      return value.get<T>();
    } catch (const nlohmann::json::exception& error) {
      fail("{}: \"{}\" has the wrong type: {}", name, what, error.what());
    }
  }

  /// Throws if the setting is there and is not one of these.
  void allow_only(const std::string& pointer, std::initializer_list<nlohmann::json> values) const;

  /// The bytes of a file that holds `root`.
  std::string text() const;

  std::string name;
  nlohmann::json root = nlohmann::json::object();
};

}  // namespace spool::data
