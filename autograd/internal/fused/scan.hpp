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

/// From one time step's rows of each input, and the state.
using RowStep = std::function<Scanned(const std::vector<Tensor>&, const std::vector<Tensor>&)>;

/// Runs `step` over inputs of packed rows, where time step `t` has `batch_sizes[t]` of them. The
/// step sees only the sequences that are active. `initial` has a row for every sequence, longest
/// first; so has the final state.
Scanned scan_rows(const std::vector<Tensor>& inputs, const std::vector<int64_t>& batch_sizes,
                  const std::vector<Tensor>& initial, bool reverse, const RowStep& step);

/// Runs `scans`, and compiles all the ops in it.
void run_compiled(const std::function<void()>& scans);

}  // namespace spool
