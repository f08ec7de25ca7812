#include "spool/nn/scan.hpp"

#include "batch/inputs.hpp"
#include "fused/scan.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {

ScanResult<PackedSequence, std::vector<Tensor>> detail::scan(const ScanStep& step,
                                                             const std::vector<AnyInput>& inputs,
                                                             std::vector<Tensor> initial,
                                                             const ScanOptions& options) {
  const PackedSequence batch = to_packed(inputs[0], {options.batch_first});
  std::vector<Tensor> tokens{batch.data()};
  for (const AnyInput& input : std::span(inputs).subspan(1)) {
    const PackedSequence other = to_packed(input, {options.batch_first});
    require_same_lengths("scan", batch.lengths(), other.lengths());
    tokens.push_back(other.data());
  }
  const Packing& packing = Packing::of(batch);
  const bool single = is_single_sequence(inputs[0]);
  for (Tensor& state : initial) {
    require(state.defined(), "scan: the initial state is undefined; pass zeros of its shape");
    if (single) state = unsqueeze(state, 0);
    require(state.dim() > 0 && state.size(0) == packing.size(),
            "scan: expected a state with a row for each of {} sequences, got shape {}",
            packing.size(), state.shape());
    state = packing.sort(state);
  }

  Scanned run;
  const auto loop = [&] {
    run = scan_rows(tokens, packing.batch_sizes, initial, options.reverse,
                    [&](const std::vector<Tensor>& x, const std::vector<Tensor>& state) {
                      auto next = step(x, state);
                      return Scanned{{std::move(next.output)}, std::move(next.state)};
                    });
  };
  options.compile ? run_compiled(loop) : loop();
  for (Tensor& state : run.state) state = single ? state[0] : packing.unsort(state);
  return {batch.with_data(run.outputs[0]), run.state};
}

}  // namespace spool::nn
