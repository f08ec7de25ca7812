#pragma once

#include <array>
#include <limits>
#include <utility>

#include "calls/apply.hpp"
#include "spool/autograd.hpp"
#include "tensor/raw.hpp"

// What the ops share: promotion, and checks of their arguments.
namespace spool {

using raw::Fold;
using raw::Function;
using raw::Mapping;
using raw::Move;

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

/// Renumbers `dims` as if all before the first of them were one dim. Returns how many those are.
size_t move_behind_rows(const char* op, DimList& dims, const Dims& shape);

/// The layout of a result with the shape and dtype of `x`.
inline Layout like(const Tensor& x) { return {peek(x).shape, peek(x).dtype}; }

/// The batching rule of an op that works along its `dim`. The dims before that one are rows.
template <class T>
std::optional<Joining> rows_before_dim(T op, const Tensor& x) {
  if (x.dim() == 0) return std::nullopt;
  const size_t leading = wrap_dim(op.name, std::exchange(op.dim, 1), peek(x).shape);
  return Joining{.leading = leading, .op = op};
}

/// The same for an op that works along its `dims`, where none means all.
template <class T>
std::optional<Joining> rows_before_dims(T op, const Tensor& x) {
  if (x.dim() == 0) return std::nullopt;
  const size_t leading = move_behind_rows(op.name, op.dims, peek(x).shape);
  return Joining{.leading = leading, .op = op};
}

/// The batching rule of an op that equals this einsum, whose equation names its result.
Joining joining_of_einsum(const char* name, std::string equation);

/// `scatter_add` into zeros of `shape`, for an index that is known to fit.
Tensor scattered_sum(const Dims& shape, int64_t dim, const Tensor& index, const Tensor& source);

/// Where `scatter` into `shape` writes a value that a later one overwrites.
Tensor overwritten(const Dims& shape, size_t along, const Tensor& index);

void require_index_dtype(const char* op, const Tensor& index);

/// Throws unless `index` is Int64, from 0 up to `size`.
void check_indices(const char* op, const Tensor& index, int64_t size);

/// An op that takes a dim treats a tensor with none as having one, of size 1.
inline Tensor with_a_dim(const Tensor& x) { return x.dim() == 0 ? unsqueeze(x, 0) : x; }

void require_float(const char* op, const Tensor& x);

/// Throws unless every defined tensor has the first one's dtype, and that is a float.
void require_one_float_dtype(const char* op, Inputs tensors);

/// Throws unless `x` is undefined or has `shape`.
void require_shape(const char* op, const char* name, const Tensor& x, const Dims& shape);

/// `shape` with 1 in each of `dims`; none means all.
Dims kept_shape(const char* op, const Dims& shape, const DimList& dims);

/// The shape of a reduction's result.
Dims reduced_shape(const char* op, const Dims& shape, const DimList& dims,
                   const ReduceOptions& options);

/// The settings and the shape rule of an op that reduces over some dims.
struct Reduction {
  const char* name;
  DimList dims;
  bool keepdim;
  bool operator==(const Reduction&) const = default;

  Layout shape(Inputs x) const {
    return {reduced_shape(name, peek(x[0]).shape, dims, {keepdim}), x[0].dtype()};
  }
  void settings(autograd::Settings& list) const { list.add("dim", dims); }
  /// The result's shape if it kept its dims.
  Dims kept(const Dims& shape) const { return kept_shape(name, shape, dims); }
  Tensor fold(Fold kind, const Forward& f) const {
    return raw::reshape(raw::fold_to(kind, f[0], kept(f[0].shape())), f.layout().shape);
  }
};

}  // namespace spool

template <>
struct std::tuple_size<spool::Promoted> : std::integral_constant<size_t, 2> {};
template <size_t I>
struct std::tuple_element<I, spool::Promoted> : std::type_identity<const spool::Tensor> {};
