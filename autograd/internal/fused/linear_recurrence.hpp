#pragma once

#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

/// `h = a * h + b` at each token. `a`, `b` and the result are `[tokens, ...]` in packed order, and
/// `initial` is `[batch, ...]`, longest first.
Tensor linear_recurrence_rows(const Tensor& a, const Tensor& b, const Tensor& initial,
                              const std::vector<int64_t>& batch_sizes);

namespace composed {
Tensor linear_recurrence_rows(const Tensor& a, const Tensor& b, const Tensor& initial,
                              const std::vector<int64_t>& batch_sizes);
}

}  // namespace spool
