#pragma once

#include <functional>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

/// What a scan, or one step of it, gives. Each tensor has a row for each token or sequence.
struct Scanned {
  std::vector<Tensor> outputs;
  std::vector<Tensor> state;
};

/// Runs `step(rows of x, state)` over packed rows, where time step `t` has `batch_sizes[t]` of
/// them. The step sees only the sequences that are active. `initial` has a row for every sequence,
/// longest first; so has the final state.
Scanned scan_rows(const Tensor& x, const std::vector<int64_t>& batch_sizes,
                  const std::vector<Tensor>& initial, bool reverse,
                  const std::function<Scanned(const Tensor&, const std::vector<Tensor>&)>& step);

}  // namespace spool
