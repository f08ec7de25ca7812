#pragma once

#include "spool/autograd/ops/operand.hpp"

/// @file
/// Comparisons and logic. They broadcast, give Bool, and have no gradient.

namespace spool {

Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
inline Tensor gt(const Operand& a, const Operand& b) { return lt(b, a); }
inline Tensor ge(const Operand& a, const Operand& b) { return le(b, a); }

inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }

/// Any element that is not 0 counts as true.
Tensor logical_not(const Tensor& x);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);

/// The same, on Bool tensors only.
Tensor operator~(const Tensor& x);
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);

Tensor any(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
Tensor all(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

/// Whether the shapes and all the elements are equal.
bool equal(const Tensor& a, const Tensor& b);

struct AllcloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Whether `|a - b| <= atol + rtol |b|` everywhere.
bool allclose(const Tensor& a, const Tensor& b, const AllcloseOptions& options = {});

}  // namespace spool
