#pragma once

#include "spool/autograd/tensor.hpp"

/// @file
/// Ops that go by the order of values. NaN is the extreme in both directions, and sorts as the
/// largest.

namespace spool {

/// `auto [values, indices] = max(x, 1);`
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// The Int64 position of the first extreme: along `dim`, or in the flattened tensor.
Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
Tensor argmin(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
Tensor argmax(const Tensor& x);
Tensor argmin(const Tensor& x);

/// The extreme over `dims`, or over all. Equal extremes share the gradient.
Tensor amax(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
Tensor amin(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
inline Tensor max(const Tensor& x) { return amax(x); }
inline Tensor min(const Tensor& x) { return amin(x); }

/// The first extreme along `dim`, which alone gets the gradient, and its position.
ValuesAndIndices max(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
ValuesAndIndices min(const Tensor& x, int64_t dim, const ReduceOptions& options = {});

struct SortOptions {
  bool descending = false;
};
/// Equal elements keep their order.
ValuesAndIndices sort(const Tensor& x, int64_t dim = -1, const SortOptions& options = {});
inline Tensor argsort(const Tensor& x, int64_t dim = -1, const SortOptions& options = {}) {
  return sort(x, dim, options).indices;
}
/// The distinct elements, in ascending order and with no gradient.
Tensor unique(const Tensor& x);

struct TopkOptions {
  bool largest = true;
};
/// The `k` extremes along `dim`, in order.
ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim = -1,
                      const TopkOptions& options = {});

/// @name A float or a bool is no dim
/// For a bound use `maximum` or `minimum`. Options go in braces after the dim.
/// @{
template <detail::NotADim T>
void max(const Tensor& x, T dim, const ReduceOptions& options = {}) = delete;
template <detail::NotADim T>
void min(const Tensor& x, T dim, const ReduceOptions& options = {}) = delete;
template <detail::NotADim T>
void argmax(const Tensor& x, T dim, const ReduceOptions& options = {}) = delete;
template <detail::NotADim T>
void argmin(const Tensor& x, T dim, const ReduceOptions& options = {}) = delete;
template <detail::NotADim T>
void sort(const Tensor& x, T dim, const SortOptions& options = {}) = delete;
template <detail::NotADim T>
void argsort(const Tensor& x, T dim, const SortOptions& options = {}) = delete;
template <detail::NotADim T>
void topk(const Tensor& x, int64_t k, T dim, const TopkOptions& options = {}) = delete;
/// @}

struct MultinomialOptions {
  bool replacement = false;
};
/// Draws Int64 positions from each row of `[..., classes]` weights, which need not add up to 1.
Tensor multinomial(const Tensor& weights, int64_t num_samples,
                   const MultinomialOptions& options = {});

}  // namespace spool
