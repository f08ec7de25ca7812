#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

/// A JSON string that is safe inside an HTML script element. Bytes that are not UTF-8 become
/// U+FFFD.
std::string json_text(std::string_view text);

/// A JSON array of items that are JSON already.
std::string json_list(const std::vector<std::string>& items);

/// What the page knows of a tensor, as JSON: its shape and norm, and its elements or a heat map.
/// An undefined tensor gives "null".
std::string sketch_of(const Tensor& tensor);

/// A chapter's sketches, each kept once.
class Sketches {
 public:
  /// Where this sketch is in `json()`, as JSON.
  std::string add(const std::string& sketch);
  std::string add(const Tensor& tensor) { return add(sketch_of(tensor)); }
  std::string json() const { return json_list(sketches_); }

 private:
  std::vector<std::string> sketches_;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace spool
