#pragma once

#include "tape/entry.hpp"

namespace spool {

/// A number, or else a word.
struct Attribute {
  std::string_view name;
  Scalar value;
  const char* word = nullptr;
};

/// What the entry's op lists as its settings.
std::vector<Attribute> settings_of(const Entry& entry);

/// The same as text, such as "dim=1, start=2".
std::string attributes_of(const Entry& entry);

/// The elements of a small constant input, such as "2" or "[0, 1]"; or "" if they were not kept.
std::string constant_of(const Input& input);

}  // namespace spool
