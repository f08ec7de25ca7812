#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

/// From now on, `backward()` keeps the gradient of lookups in this leaf as the rows that they read.
/// Only a call of `grad()` spreads them over a whole table.
void keep_gradient_by_rows(const Tensor& table);

struct RowGradient {
  /// Each row once, in order.
  Tensor rows;
  Tensor values;
};

/// Undefined if there is no gradient. Throws in the name of `op` if some of it is not by rows.
RowGradient row_gradient(const char* op, const Tensor& table);

/// Whether there is a gradient, and `row_gradient` gives all of it.
bool has_only_rows(const Tensor& table);

/// Replaces the gradient.
void set_row_gradient(const Tensor& table, const RowGradient& gradient);

}  // namespace spool
