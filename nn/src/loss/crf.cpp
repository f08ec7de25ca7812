#include "spool/nn/crf.hpp"

#include "batch/inputs.hpp"
#include "layers/parameters.hpp"
#include "loss/cells.hpp"
#include "spool/nn/init.hpp"
#include "spool/nn/pooling.hpp"
#include "spool/nn/scan.hpp"

namespace spool::nn {
namespace {

/// With -inf, a tag that no path reaches would give every score a gradient of NaN.
Tensor finite(const Tensor& scores) { return clamp(scores, {.min = -1e30}); }

Tensor has_tokens(const PackedSequence& batch) { return tensor(batch.lengths()) > 0; }

}  // namespace

CRF::CRF(int64_t num_tags, const TimeOptions& options) : options_(options) {
  require_positive("CRF", "num_tags", num_tags);
  const auto scores = [](const char* name, const Dims& shape) {
    return parameter(name, init::uniform_(empty(shape), -0.1, 0.1));
  };
  start_transitions = scores("start_transitions", {num_tags});
  end_transitions = scores("end_transitions", {num_tags});
  transitions = scores("transitions", {num_tags, num_tags});
}

void CRF::visit(Visitor& v) {
  v("start_transitions", start_transitions);
  v("end_transitions", end_transitions);
  v("transitions", transitions);
}

PackedSequence CRF::packed(const AnyInput& emissions) const {
  PackedSequence batch = to_packed(emissions, {options_.batch_first});
  const Tensor x = batch.data();
  require(x.shape().from(1) == Dims{transitions.size(0)} && x.dtype() == transitions.dtype(),
          "CRF: expected each token to be {} {} scores, got {} {}; convert a dtype with .to()",
          transitions.size(0), transitions.dtype(), x.dtype(), x.shape().from(1));
  return batch;
}

/// At each token and tag, the score of all the paths that end there, or of the best one.
PackedSequence CRF::path_scores(const PackedSequence& emissions, bool best_only) const {
  const Tensor moves = finite(transitions);
  const auto step = [&](const Tensor& x, const Tensor& arriving) {
    const Tensor here = arriving + x;
    const Tensor leaving = unsqueeze(here, 2) + moves;
    return std::pair(here, best_only ? amax(leaving, 1) : logsumexp(leaving, 1));
  };
  return scan(step, emissions.map(finite),
              expand(finite(start_transitions), {emissions.size(), -1}))
      .output;
}

Tensor CRF::log_partition(const AnyInput& emissions) const {
  const PackedSequence batch = packed(emissions);
  const Tensor totals =
      where(has_tokens(batch),
            logsumexp(last_step(path_scores(batch, false)) + finite(end_transitions), 1), 0);
  return is_single_sequence(emissions) ? totals[0] : totals;
}

PackedSequence CRF::best_paths(const PackedSequence& emissions) const {
  const NoGrad guard;
  const Tensor into = transitions.t().contiguous();
  const auto step = [&](const Tensor& best_so_far, const Tensor& onward) {
    const Tensor tag = argmax(best_so_far + onward, 1);
    return std::pair(tag, index_select(into, 0, tag));
  };
  return scan(step, path_scores(emissions, true), expand(end_transitions, {emissions.size(), -1}),
              {.reverse = true})
      .output;
}

Tensor CRF::sequence_losses(const AnyInput& emissions, const AnyInput& tags) const {
  const PackedSequence batch = packed(emissions);
  const int64_t count = transitions.size(0);
  const Tensor* bare = std::get_if<Tensor>(&emissions);
  const bool bare_batch = bare != nullptr && bare->dim() > 2;
  const Cells cells("CRF", Cells::Kind::ClassRow,
                    bare_batch ? AnyInput(without_padding(*bare, options_.batch_first)) : emissions,
                    tags, {});
  const Tensor& path = cells.target();
  require(path.dtype() == DType::Int64 && all((path >= 0) & (path < count)),
          "CRF: each real token's tag must be an Int64 from 0 to {}", count - 1);

  // The start is one more row to come from, so that first tokens need no case of their own.
  const Packing& packing = Packing::of(batch);
  const Tensor earlier = packing.index([&](int64_t sequence, int64_t step) {
    return step > 0 ? packing.token(sequence, step - 1) : packing.tokens;
  });
  const Tensor previous = index_select(pad(path, {0, 1}, {count}), 0, earlier);
  const Tensor moves =
      index_select(cat({flatten(transitions), start_transitions}), 0, previous * count + path);
  const Tensor emitted = squeeze(gather(batch.data(), 1, unsqueeze(path, 1)), 1);
  const Tensor ends = where(has_tokens(batch),
                            index_select(end_transitions, 0, last_step(batch.with_data(path))), 0);
  return log_partition(batch) - (sum_pool(batch.with_data(emitted + moves)) + ends);
}

LossParts CRF::parts(const AnyInput& emissions, const AnyInput& tags) const {
  return {sum(sequence_losses(emissions, tags)), sum(has_tokens(packed(emissions))).item()};
}

Tensor CRF::operator()(const AnyInput& emissions, const AnyInput& tags,
                       const CRFLossOptions& options) const {
  if (options.reduction == Reduction::Mean) return parts(emissions, tags).mean();
  const Tensor losses = sequence_losses(emissions, tags);
  if (options.reduction == Reduction::None)
    return is_single_sequence(emissions) ? losses[0] : losses;
  return options.reduction == Reduction::Sum ? sum(losses)
                                             : sum(losses) / std::max<int64_t>(losses.numel(), 1);
}

}  // namespace spool::nn
