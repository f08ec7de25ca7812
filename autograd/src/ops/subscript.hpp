#pragma once

#include "ops/support.hpp"

namespace spool {

/// The view that an index's positions, slices and new dims give, as if its base were row-major.
struct Window {
  raw::View view;
  /// The `count` dims from `first` on are those that tensors pick from.
  size_t first = 0;
  size_t count = 0;

  bool operator==(const Window&) const = default;
};

/// What the result of `x[…]` remembers, so that an assignment to it can reach `x`.
struct Part final : Origin {
  std::weak_ptr<TensorImpl> base;
  Window window;
  /// If tensors pick: which elements of those dims, counted in row-major order.
  Tensor picks{};
};

/// Null unless `x[…]` gave this tensor. A copy that a variable holds is no longer a part of `x`.
inline const Part* part_of(const Tensor& tensor) {
  const auto* part = dynamic_cast<const Part*>(peek(tensor).origin.get());
  return part != nullptr && part->picks.defined() && handle_count(tensor) > 1 ? nullptr : part;
}

/// The tensor that `part` was taken from. It is undefined if that is gone, or has other memory now.
Tensor base_of(const Tensor& part);

}  // namespace spool
