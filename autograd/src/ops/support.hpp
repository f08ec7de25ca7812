#pragma once

#include <array>
#include <limits>
#include <utility>

#include "deferred/defer.hpp"
#include "spool/autograd.hpp"
#include "tensor/raw.hpp"

// What the ops share: promotion, and checks of their arguments.
namespace spool {

using deferred::Arguments, deferred::defer, deferred::defers;
using raw::Binary;
using raw::Curve;
using raw::Fold;
using raw::Move;
using raw::Unary;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Two tensors, for `const auto [x, y] = promote(a, b)`. One that needed no conversion is borrowed,
/// since counting references is much of a small op's time, so this must not outlive `a` and `b`.
struct Promoted {
  template <size_t I>
  const Tensor& get() const {
    return converted[I].defined() ? converted[I] : *given[I];
  }

  std::array<const Tensor*, 2> given;
  std::array<Tensor, 2> converted;
};

/// Both operands as tensors of their common dtype, or of `at_least` if that is of a higher kind.
Promoted promote(const Operand& a, const Operand& b, DType at_least = DType::Bool);

/// `x` if it is a float, else `x` as Float32.
inline Tensor as_float(const Tensor& x) {
  return is_floating(x.dtype()) ? x : x.to(DType::Float32);
}

/// `x.contiguous()`, for a tensor that may be undefined.
inline Tensor dense(const Tensor& x) { return x.defined() ? x.contiguous() : x; }

/// The largest size along `dims`, as a constant to divide by before taking powers. It is 1 where
/// that is 0 or not finite.
Tensor magnitude(const Tensor& x, const DimList& dims);

/// `f'(x)` by ordinary ops, so that it has derivatives of its own.
using Slope = Tensor (*)(const Tensor& x, const Curve& f);

/// The op that applies `f`. Its derivative is one kernel, or `slope` if that has to be recorded.
/// `settings` name its scale and threshold for the printed tape.
Tensor curve(OpName name, const Curve& f, const Tensor& x, Slope slope,
             std::initializer_list<OpName> settings = {});

/// `scatter_add` into zeros of `shape`, for an index that is known to fit.
Tensor scattered_sum(const Dims& shape, int64_t dim, const Tensor& index, const Tensor& source);

/// Throws unless `index` is Int64, from 0 up to `size`.
void check_indices(const char* op, const Tensor& index, int64_t size);

/// An op that takes a dim treats a tensor with none as having one, of size 1.
inline Tensor with_a_dim(const Tensor& x) { return x.dim() == 0 ? unsqueeze(x, 0) : x; }

void require_float(const char* op, const Tensor& x);

/// Throws unless every defined tensor has the first one's dtype, and that is a float.
void require_one_float_dtype(const char* op, std::span<const Tensor> tensors);

/// Throws unless `x` is undefined or has `shape`.
void require_shape(const char* op, const char* name, const Tensor& x, const Dims& shape);

/// `shape` with 1 in each of `dims`; none means all.
Dims kept_shape(const char* op, const Dims& shape, const DimList& dims);

/// The shape of a reduction's result.
Dims reduced_shape(const char* op, const Dims& shape, const DimList& dims,
                   const ReduceOptions& options);

}  // namespace spool

template <>
struct std::tuple_size<spool::Promoted> : std::integral_constant<size_t, 2> {};
template <size_t I>
struct std::tuple_element<I, spool::Promoted> : std::type_identity<const spool::Tensor> {};
