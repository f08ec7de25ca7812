#include "spool/nn/crf.hpp"

#include <limits>

#include "batch/inputs.hpp"
#include "fused/crf.hpp"
#include "layers/parameters.hpp"
#include "loss/terms.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/init.hpp"

namespace spool::nn {

/// The tokens that count, sequence after sequence.
struct CRF::Chains {
  /// `counted` is Bool `[tokens]` in packed order, or undefined for all.
  Chains(const CRF& crf, const AnyInput& emissions, const Tensor& keep, const Tensor& counted = {})
      : batch(to_packed(emissions, crf.options_)) {
    const Tensor x = batch.data();
    const Tensor& moves = crf.transitions;
    require(x.shape().from(1) == Dims{moves.size(0)} && x.dtype() == moves.dtype(),
            "CRF: expected each token to be {} {} scores, got {} {}; convert a dtype with .to()",
            moves.size(0), moves.dtype(), x.dtype(), x.shape().from(1));
    Tensor flags = counted.defined() ? counted : ones({x.size(0)}, DType::Bool);
    if (keep.defined())
      flags = flags & kept_tokens("CRF", emissions, keep, crf.options_.batch_first);

    const Values<bool> kept = flags.values<bool>();
    const Packing& packing = Packing::of(batch);
    std::vector<int64_t> chosen;
    lengths.resize(packing.size());
    for (int64_t sequence = 0; sequence < packing.size(); ++sequence) {
      for (int64_t step = 0; step < packing.lengths[sequence]; ++step) {
        if (!kept[packing.token(sequence, step)]) continue;
        chosen.push_back(packing.token(sequence, step));
        ++lengths[sequence];
      }
    }
    rows = tensor(chosen);
    scores = {index_select(x, 0, rows).to(DType::Float64), moves.to(DType::Float64),
              crf.start_transitions.to(DType::Float64), crf.end_transitions.to(DType::Float64)};
  }

  /// Each sequence's score for these `[tokens]` tags.
  Tensor score(const Tensor& path) const {
    std::vector<int64_t> owners;
    std::vector<int64_t> firsts;
    std::vector<int64_t> lasts;
    std::vector<int64_t> followers;
    for (int64_t sequence = 0; sequence < std::ssize(lengths); ++sequence) {
      for (int64_t step = 0; step < lengths[sequence]; ++step) {
        (step == 0 ? firsts : followers).push_back(std::ssize(owners));
        if (step + 1 == lengths[sequence]) lasts.push_back(std::ssize(owners));
        owners.push_back(sequence);
      }
    }
    const auto tags_at = [&](const Tensor& tokens) { return index_select(path, 0, tokens); };
    Tensor each = squeeze(gather(scores.emissions, 1, unsqueeze(path, 1)), 1);
    const auto add = [&](const Tensor& tokens, const Tensor& table, const Tensor& entries) {
      each = index_add(each, 0, tokens, index_select(flatten(table), 0, entries));
    };
    add(tensor(firsts), scores.start, tags_at(tensor(firsts)));
    add(tensor(lasts), scores.end, tags_at(tensor(lasts)));
    const Tensor later = tensor(followers);
    add(later, scores.transitions, tags_at(later - 1) * scores.start.size(0) + tags_at(later));
    return index_add(zeros({std::ssize(lengths)}, DType::Float64), 0, tensor(owners), each);
  }

  PackedSequence batch;
  /// Their rows in `batch`.
  Tensor rows;
  std::vector<int64_t> lengths;
  CrfScores scores;
};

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

Tensor CRF::log_partition(const AnyInput& emissions, const CRFPartitionOptions& options) const try {
  const Chains chains(*this, emissions, options.keep);
  const Tensor totals = crf_log_partition(chains.scores, chains.lengths).to(transitions.dtype());
  return is_single_sequence(emissions) ? totals[0] : totals;
} catch (const Error& error) {
  rethrow_with_name(error);
}

PackedSequence CRF::best_paths(const AnyInput& emissions, const CRFDecodeOptions& options) const
    try {
  const NoGrad guard;
  const Chains chains(*this, emissions, options.keep);
  const auto& [x, moves, start, end] = chains.scores;
  for (const Tensor& scores : {x, moves, start, end})
    require(!any(isnan(scores)), "CRF::decode: the emissions or the transitions hold NaN");
  const Tensor left_out = full({chains.batch.data().size(0)}, options.ignore_index, DType::Int64);
  return chains.batch.with_data(
      index_copy(left_out, 0, chains.rows, crf_best_paths(chains.scores, chains.lengths)));
} catch (const Error& error) {
  rethrow_with_name(error);
}

std::pair<Tensor, int64_t> CRF::sequence_losses(const AnyInput& emissions, const AnyInput& tags,
                                                const CRFLossOptions& options) const try {
  const int64_t count = transitions.size(0);
  const Tensor* bare = std::get_if<Tensor>(&emissions);
  const bool bare_batch = bare != nullptr && bare->dim() > 2;
  require(data_of(tags).dtype() == DType::Int64, "CRF: tags must be Int64, got {}",
          data_of(tags).dtype());
  const Tensor given =
      Terms("CRF", Terms::Kind::ClassRow,
            bare_batch ? AnyInput(without_padding(*bare, options_.batch_first)) : emissions, tags,
            {})
          .target();
  const Chains chains(*this, emissions, options.keep, given != options.ignore_index);
  const Tensor path = index_select(given, 0, chains.rows);
  require(all((path >= 0) & (path < count)).item<bool>(),
          "CRF: each real token's tag must be from 0 to {}, or ignore_index ({})", count - 1,
          options.ignore_index);

  // If every path is forbidden so is this one, and its loss is infinite and not NaN.
  const Tensor totals = crf_log_partition(chains.scores, chains.lengths);
  const Tensor losses = masked_fill(totals, totals == -std::numeric_limits<double>::infinity(), 0) -
                        chains.score(path);
  return {losses.to(transitions.dtype()), sum(tensor(chains.lengths) > 0).item<int64_t>()};
} catch (const Error& error) {
  rethrow_with_name(error);
}

LossParts CRF::parts(const AnyInput& emissions, const AnyInput& tags,
                     const CRFLossOptions& options) const {
  const auto [losses, counted] = sequence_losses(emissions, tags, options);
  return {sum(losses), static_cast<double>(
                           options.reduction == Reduction::BatchMean ? losses.numel() : counted)};
}

Tensor CRF::operator()(const AnyInput& emissions, const AnyInput& tags,
                       const CRFLossOptions& options) const {
  if (options.reduction == Reduction::None) {
    const Tensor losses = sequence_losses(emissions, tags, options).first;
    return is_single_sequence(emissions) ? losses[0] : losses;
  }
  const LossParts total = parts(emissions, tags, options);
  return options.reduction == Reduction::Sum ? total.sum : total.mean();
}

}  // namespace spool::nn
