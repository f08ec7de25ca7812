#pragma once

#include "spool/autograd/tensor.hpp"

// A frozen matrix is a Float32 tensor whose elements are held in another form. `linear`, `matmul`
// and `embedding` read that form, and every other op refuses it. The composed twin of those three
// is the same op on `thawed_copy(matrix)`.
namespace spool {

bool is_frozen_matrix(const Tensor& tensor);

/// Makes every handle to a matrix stand for a frozen one. `form` is an `nn::Weights`, and
/// `rows(first, count)` gives some of its rows, so that they are never all held as floats.
void freeze_matrix(const Tensor& matrix, uint8_t form,
                   const std::function<Tensor(int64_t first, int64_t count)>& rows);
/// Gives a frozen matrix other values, in the form that it has.
void refill_matrix(const Tensor& matrix, const Tensor& values);
/// An ordinary tensor with its values.
Tensor thawed_copy(const Tensor& matrix);
/// The same, for a state dict. It refuses writes, which would not reach the matrix.
Tensor shown_copy(const Tensor& matrix);
/// Makes every handle to a frozen matrix stand for these ordinary elements.
void thaw_as(const Tensor& matrix, const Tensor& values);

/// What `linear(x, matrix)` adds to its result, for as long as the function lives.
using Addend = std::function<Tensor(const Tensor& x)>;
void set_addend(const Tensor& matrix, const std::shared_ptr<const Addend>& addend);
bool has_addend(const Tensor& matrix);

/// `x matrixᵀ + bias` if `transposed`, and otherwise `x matrix`.
Tensor times_frozen(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias);
Tensor frozen_rows(const Tensor& ids, const Tensor& matrix);

}  // namespace spool
