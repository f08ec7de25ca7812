#pragma once

#include <span>

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// `h = a h + b` over packed `[tokens, width]` rows, from `initial`, which has a row for each
/// sequence of the first step.
struct LinearRecurrence {
  std::span<const int64_t> batch_sizes;
  int64_t tokens;
  int64_t width;
  In a;
  In initial;
};

void linear_recurrence(DType dtype, const LinearRecurrence& problem, In b, Out h);

/// `d_initial` must start as zeros.
void linear_recurrence_backward(DType dtype, const LinearRecurrence& problem, In h, In dh, Out da,
                                Out db, Out d_initial);

}  // namespace spool::kernels
