#include "spool/nn/scan.hpp"

#include "batch/inputs.hpp"
#include "fused/scan.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {

ScanResult<PackedSequence, std::vector<Tensor>> detail::scan(const ScanStep& step,
                                                             const AnyInput& input,
                                                             std::vector<Tensor> initial,
                                                             const ScanOptions& options) {
  const PackedSequence batch = to_packed(input, {options.batch_first});
  const Packing& packing = Packing::of(batch);
  const bool single = is_single_sequence(input);
  for (Tensor& state : initial) {
    require(state.defined(), "scan: the initial state is undefined; pass zeros of its shape");
    if (single) state = unsqueeze(state, 0);
    require(state.dim() > 0 && state.size(0) == packing.size(),
            "scan: expected a state with a row for each of {} sequences, got shape {}",
            packing.size(), state.shape());
    state = packing.sort(state);
  }
  Scanned run = scan_rows(batch.data(), packing.batch_sizes, initial, options.reverse,
                          [&](const Tensor& x, const std::vector<Tensor>& state) {
                            const auto next = step(x, state);
                            return Scanned{{next.output}, next.state};
                          });
  for (Tensor& state : run.state) state = single ? state[0] : packing.unsort(state);
  return {batch.with_data(run.outputs[0]), run.state};
}

}  // namespace spool::nn
