#pragma once

#include "ops/support.hpp"

namespace spool {

/// The op of any row of elementwise.def. Its inputs have one dtype, and broadcast.
struct Elementwise {
  explicit Elementwise(const Mapping& row) : name(row.definition().name), mapping(row) {}
  const char* name;
  Mapping mapping;
  bool operator==(const Elementwise&) const = default;

  Layout shape(Inputs x) const;
  Tensor compute(Forward& f) const;
  Gradients derivative(const Backward& b) const;
  std::optional<Joining> batching(Inputs x) const;
  void settings(autograd::Settings& list) const;
  std::string formula(size_t input) const;
};

/// One input's share by ordinary ops, so that it has derivatives of its own. `operands` are the two
/// inputs, the result and its gradient.
Tensor recorded_share(const Mapping& mapping, size_t input, const std::array<Tensor, 4>& operands);

inline Tensor elementwise(const Mapping& row, Inputs x) { return apply(Elementwise(row), x); }

/// The same for one input, which becomes Float32 unless it is a float.
inline Tensor on_floats(const Mapping& row, const Tensor& x) {
  return is_floating(peek(x).dtype) ? elementwise(row, {x}) : elementwise(row, {as_float(x)});
}

}  // namespace spool
