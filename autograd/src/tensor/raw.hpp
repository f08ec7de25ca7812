#pragma once

#include <optional>
#include <span>

#include "kernels/along/indexing.hpp"
#include "kernels/along/reduce.hpp"
#include "kernels/elementwise/strided.hpp"
#include "kernels/product/product.hpp"
#include "tensor/impl.hpp"

// Tensor arithmetic that is never recorded. It checks little: that is the calling op's job.
namespace spool::raw {

using kernels::Comparison;
using kernels::Fold;
using kernels::Function;
using kernels::Mapping;
using kernels::Move;

/// @name Views (views.cpp)
/// @{
/// Some of a tensor's elements, starting `offset` after its first.
struct View {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  bool operator==(const View&) const = default;
};
Tensor view(const Tensor& x, const View& part);
/// These read no elements. `reshaped` gives nothing if the strides allow no such view.
std::optional<View> reshaped(const TensorImpl& x, const Dims& shape);
View expanded(const TensorImpl& x, const Dims& shape);
View sliced(const TensorImpl& x, size_t dim, int64_t start, int64_t count, int64_t step = 1);
View transposed(const TensorImpl& x, size_t dim0, size_t dim1);
/// A new handle to the same elements.
Tensor alias(const Tensor& x);
/// A view if the strides allow one, else a copy.
Tensor reshape(const Tensor& x, const Dims& shape);
Tensor expand(const Tensor& x, const Dims& shape);
Tensor slice(const Tensor& x, size_t dim, int64_t start, int64_t count, int64_t step = 1);
Tensor transpose(const Tensor& x, size_t dim0, size_t dim1);
bool broadcasts_to(const Dims& from, const Dims& to);
/// The shape that both broadcast to. Throws in the name of `op` if there is none.
Dims broadcast_shape(const char* op, const Dims& a, const Dims& b);
kernels::Axis axis_of(const Dims& shape, size_t dim);
/// @}

/// @name Elementwise (elementwise.cpp)
/// @{
/// How an array, broadcast to `to`, reads as rows of its last dim, if it does. `data` is not set.
std::optional<kernels::Run> as_rows(const Dims& shape, const Dims& strides, const Dims& to);
/// Broadcasts and converts `source` into `target`.
void copy(const Tensor& source, const Tensor& target);
Tensor convert(const Tensor& x, DType dtype);
Tensor clone(const Tensor& x);
/// `x` itself if `take_over` allows that, and else a clone.
inline Tensor own(Tensor x) { return take_over(x) ? std::move(x) : clone(x); }
/// `x` itself if it is contiguous or undefined.
Tensor contiguous(const Tensor& x);
Tensor unary(const Mapping& f, const Tensor& x);
/// `x` broadcast to `shape`, as the vector kernels read it. That may need a `copy`.
kernels::Run rows_of(const Tensor& x, const Dims& shape, Tensor& copy);
/// `empty_like`, for a contiguous tensor. It has nothing to work out.
inline Tensor empty_like_dense(const TensorImpl& x) {
  return Tensor(make_recycled<TensorImpl>(x, TensorImpl::NewStorage{}));
}
/// One input's share of the gradient of `f`. `x` is as in `kernels::Operands`.
Tensor share(const Mapping& f, size_t input, const std::array<const Tensor*, 4>& x);
Tensor binary(const char* name, Function op, const Tensor& a, const Tensor& b);
/// `result` may be `a` or `b`.
void binary_into(Function op, const Tensor& a, const Tensor& b, const Tensor& result);
Tensor compare(const char* name, Comparison op, const Tensor& a, const Tensor& b);
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b);
/// @}

/// @name Reductions (sums.cpp)
/// @{
/// Reduces over the dims that `shape` would broadcast along. The elements are always new.
Tensor fold_to(Fold op, const Tensor& x, const Dims& shape);
/// The same for a sum, but if there is nothing to add up, this may be a view of `x`.
Tensor sum_to(const Tensor& x, const Dims& shape);
/// @}

/// @name By index (indexing.cpp). `target` is contiguous.
/// @{
Tensor take_rows(const Tensor& x, size_t dim, const Tensor& index);
void put_rows(const Tensor& target, size_t dim, const Tensor& index, const Tensor& rows);
void add_rows(const Tensor& target, size_t dim, const Tensor& index, const Tensor& rows);
/// Between each element of `values` and that of `x` which `index` names along `dim`. Returns
/// whether every index was in range.
bool move_elements(Move op, const Tensor& x, size_t dim, const Tensor& index, const Tensor& values);
/// Where a Bool tensor is true, counted in row-major order.
Tensor true_positions(const Tensor& mask);
/// @}

/// @name Products (products.cpp)
/// @{
/// The last two dims as a kernel reads them, if it can without a copy. `data` is not set.
std::optional<kernels::Matrix> as_matrix(const Dims& shape, const Dims& strides);
/// `[..., k] × [k, m]`, or `× [m, k]ᵀ` if `transposed`, plus an `[m]` bias that may be undefined.
/// The matrix's packed form stays with its storage.
Tensor times_matrix(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias);
/// `[..., n, k] × [..., k, m]` into contiguous `[..., n, m]`. The leading dims are equal.
void matmul_into(const Tensor& a, const Tensor& b, const Tensor& result, bool accumulate = false);
/// @}

}  // namespace spool::raw
