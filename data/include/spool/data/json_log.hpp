#pragma once

#include <concepts>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool::data {

/// A file of JSON Lines, which it appends to. As a part of a checkpoint, it goes on from the last
/// line before the save, provided that the file still has that line there.
class JsonLog {
 public:
  /// A name with a number, a bool or a text. NaN and infinity are written as null.
  struct Field {
    Field(std::string_view key, double number) : name(key), value(number) {}
    Field(std::string_view key, std::string_view text) : name(key), value(std::string(text)) {}
    template <std::integral T>
    Field(std::string_view key, T number) : name(key) {
      using Whole = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
      value.emplace<std::conditional_t<std::same_as<T, bool>, bool, Whole>>(number);
    }
    Field(std::string_view key, char letter) = delete;

    std::string name;
    std::variant<bool, int64_t, uint64_t, double, std::string> value;
  };

  explicit JsonLog(std::filesystem::path path);

  /// One object, with the fields in this order. It is in the file when this returns.
  void write(const std::vector<Field>& fields);
  /// After a load, drops the lines that came after the save, as the next write would. Before any
  /// load or write, it empties the file, unless standard output or error goes there too.
  void truncate();

  TensorDict state_dict() const;
  void load_state_dict(const TensorDict& state);

 private:
  std::filesystem::path path_;
  std::ofstream file_;
  /// The state to go back to at the next write.
  TensorDict loaded_;
  bool has_begun_ = false;
};

}  // namespace spool::data
