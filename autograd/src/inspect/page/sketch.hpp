#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <unordered_map>

#include "spool/autograd/tensor.hpp"

namespace spool {

using Json = nlohmann::json;

/// What the page knows of a tensor: its shape and norm, and its elements or a heat map. An
/// undefined tensor gives null.
Json sketch_of(const Tensor& tensor);

/// A chapter's sketches, each kept once.
class Sketches {
 public:
  /// The sketch's index in `json()`, or null for a null sketch.
  Json add(const Json& sketch);
  Json add(const Tensor& tensor) { return add(sketch_of(tensor)); }
  const Json& json() const { return sketches_; }

 private:
  Json sketches_ = Json::array();
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace spool
