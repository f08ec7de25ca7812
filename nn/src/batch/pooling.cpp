#include "spool/nn/pooling.hpp"

#include "batch/inputs.hpp"
#include "batch/maximum.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/pack.hpp"
#include "spool/nn/sequence_ops.hpp"

namespace spool::nn {
namespace {

/// The tokens of `input` that `keep`, which is laid out like `frame`, keeps.
PackedSequence kept(const AnyInput& input, const AnyInput& frame, const PoolOptions& options) {
  PackedSequence batch = to_packed(input, {options.batch_first});
  if (!options.keep.defined()) return batch;
  const PackedSequence flags =
      batch.with_data(kept_tokens("pooling", frame, options.keep, options.batch_first));
  const Tensor tokens = masked_select(Packing::of(batch).rows_by_sequence(), unpack_rows(flags));
  return pack_rows(index_select(batch.data(), 0, tokens), sum_pool(flags).to_vector<int64_t>());
}

/// Bare scores are laid out like the tokens that they score.
AnyInput laid_out_like(const AnyInput& input, const AnyInput& scores, bool batch_first) {
  const Tensor* bare = std::get_if<Tensor>(&scores);
  if (bare == nullptr || is_single_sequence(input)) return scores;
  if (const auto* packed = std::get_if<PackedSequence>(&input)) return packed->with_data(*bare);
  if (const auto* padded = std::get_if<PaddedBatch>(&input)) return padded->with_data(*bare);
  return without_padding(*bare, batch_first);
}

template <class F>
Tensor pool(const AnyInput& input, const PoolOptions& options, const F& f) {
  const PackedSequence batch = kept(input, input, options);
  const Tensor rows = f(batch.data(), Packing::of(batch));
  return is_single_sequence(input) ? rows[0] : rows;
}

Tensor sums(const Tensor& x, const Packing& packing) {
  const Tensor terms = x.to(std::max(x.dtype(), DType::Int64));
  return index_add(zeros(x.shape().with(0, packing.size()), terms.dtype()), 0, packing.owners(),
                   terms);
}

/// One token of each sequence that has any: the one at `step_of(length)`.
Tensor one_step(const AnyInput& input, const PoolOptions& options, int64_t (*step_of)(int64_t)) {
  return pool(input, options, [&](const Tensor& x, const Packing& packing) {
    std::vector<int64_t> sequences;
    std::vector<int64_t> tokens;
    for (int64_t sequence = 0; sequence < packing.size(); ++sequence) {
      if (packing.lengths[sequence] == 0) continue;
      sequences.push_back(sequence);
      tokens.push_back(packing.token(sequence, step_of(packing.lengths[sequence])));
    }
    const Tensor rows = index_select(x, 0, tensor(tokens));
    if (rows.size(0) == packing.size()) return rows;
    return index_copy(zeros(x.shape().with(0, packing.size()), x.dtype()), 0, tensor(sequences),
                      rows);
  });
}

/// Sequences of one length make a dense block, `[length, sequences, ...]`, with no padding.
Tensor maxima(const Tensor& x, const Packing& packing) {
  std::vector<Tensor> blocks;
  const int64_t filled = packing.longest() > 0 ? packing.batch_sizes[0] : 0;
  for (int64_t first = 0; first < filled;) {
    const int64_t length = packing.lengths[packing.sorted[first]];
    const int64_t end = packing.batch_sizes[length - 1];
    std::vector<int64_t> tokens;
    for (int64_t step = 0; step < length; ++step) {
      for (int64_t place = first; place < end; ++place)
        tokens.push_back(packing.step_starts[step] + place);
    }
    const Dims shape = Dims{length}.followed_by(x.shape().with(0, end - first));
    blocks.push_back(maximum_of_rows(reshape(index_select(x, 0, tensor(tokens)), shape)));
    first = end;
  }
  if (filled == 0) blocks.push_back(x);  // it has no rows, but keeps the result on the tape
  blocks.push_back(zeros(x.shape().with(0, packing.size() - filled), x.dtype()));
  return packing.unsort(cat(blocks));
}

}  // namespace

Tensor first_step(const AnyInput& input, const PoolOptions& options) {
  return one_step(input, options, [](int64_t /*length*/) { return int64_t{0}; });
}

Tensor last_step(const AnyInput& input, const PoolOptions& options) {
  return one_step(input, options, [](int64_t length) { return length - 1; });
}

Tensor sum_pool(const AnyInput& input, const PoolOptions& options) {
  return pool(input, options, sums);
}

Tensor mean_pool(const AnyInput& input, const PoolOptions& options) {
  return pool(input, options, [](const Tensor& x, const Packing& packing) {
    return sums(x, packing) / beside(x, maximum(tensor(packing.lengths), 1));
  });
}

Tensor max_pool(const AnyInput& input, const PoolOptions& options) {
  return pool(input, options, maxima);
}

Tensor attention_pool(const AnyInput& input, const AnyInput& scores, const PoolOptions& options) {
  const PackedSequence weights =
      softmax_over_time(kept(laid_out_like(input, scores, options.batch_first), input, options));
  return pool(input, options, [&](const Tensor& x, const Packing& packing) {
    require_same_lengths("attention_pool", packing.lengths, weights.lengths());
    return sums(x * beside(x, weights.data()), packing);
  });
}

}  // namespace spool::nn
