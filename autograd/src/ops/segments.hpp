#pragma once

#include "ops/support.hpp"

// Ops for `Joining::uneven`: calls that work along a sample's own length, as one call.
namespace spool {

/// Calls of `x × matrix`, or of `x × matrixᵀ`, that each have their own matrix.
Op own_products(const char* name, const Tensor& matrix, bool transposed);

/// Calls of an op along dim 0, which are padded to one length with a value that it ignores.
struct AlongSegments {
  const char* name;
  /// The op, along dim 1.
  Tensor (*run)(const Tensor& padded);
  double neutral;
  /// Whether its result has a row for each of its input's.
  bool keeps_rows;
  /// Whether it works along all the other dims too.
  bool takes_all = false;
  bool operator==(const AlongSegments&) const = default;

  /// `joining`, with this as its `uneven` op if that pays for calls on `x` along `dims`.
  std::optional<Joining> added_to(std::optional<Joining> joining, const Tensor& x,
                                  const DimList& dims) const;
  Tensor compose(Inputs x) const;
};

}  // namespace spool
