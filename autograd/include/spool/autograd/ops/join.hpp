#pragma once

#include <optional>
#include <vector>

#include "spool/autograd/tensor.hpp"

/// @file
/// Putting tensors together, and taking them apart into views.

namespace spool {

/// Joins along an existing dim.
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
inline Tensor cat(std::initializer_list<detail::Borrowed> tensors, int64_t dim = 0) {
  return cat(std::vector<Tensor>(tensors.begin(), tensors.end()), dim);
}
/// Joins along a new dim.
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);
inline Tensor stack(std::initializer_list<detail::Borrowed> tensors, int64_t dim = 0) {
  return stack(std::vector<Tensor>(tensors.begin(), tensors.end()), dim);
}

/// All of `x`, `repeats[d]` times along each dim. Extra counts come first, and add dims.
Tensor repeat(const Tensor& x, const Dims& repeats);
/// Each position along `dim`, or each element of flattened `x`, `repeats` times in a row.
Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<int64_t> dim = {});
/// The same, with an Int64 count for each position.
Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, std::optional<int64_t> dim = {});
/// Moves the elements on by `shifts` along `dims`, or along flattened `x`. They wrap around.
Tensor roll(const Tensor& x, const DimList& shifts, const DimList& dims = {});

struct ConstantPadOptions {
  Scalar value = 0;
};
/// `amounts` are before and after the last dim, then the one before it, and so on. A negative one
/// cuts.
Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts,
           const ConstantPadOptions& options = {});

/// Pieces of `size`; the last may be smaller.
std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim = 0);
/// Pieces of the given sizes, which must add up to the dim's.
std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t dim = 0);
inline std::vector<Tensor> split(const Tensor& x, std::initializer_list<int64_t> sizes,
                                 int64_t dim = 0) {
  return split(x, std::vector(sizes), dim);
}
/// At most `chunks` pieces of one size; the last may be smaller.
std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim = 0);
/// Each position along `dim`, without that dim.
std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0);

}  // namespace spool
