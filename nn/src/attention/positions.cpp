#include "spool/nn/positions.hpp"

#include "batch/packing.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {
namespace {

/// Adds row `t` of `table` to each sequence's token `t`.
PackedSequence add_by_step(const PackedSequence& x, const Tensor& table) {
  require(x.data().shape().from(1) == table.shape().from(1) && x.data().dtype() == table.dtype(),
          "positions: expected each token to be {} {}, got {} {}", table.dtype(),
          table.shape().from(1), x.data().dtype(), x.data().shape().from(1));
  const Tensor steps =
      Packing::of(x).index([](int64_t /*sequence*/, int64_t step) { return step; });
  return x.with_data(x.data() + index_select(table, 0, steps));
}

}  // namespace

PackedSequence SinusoidalPositions::forward(const PackedSequence& x) const {
  const Tensor rows = x.data();
  require(rows.dim() == 2 && is_floating(rows.dtype()),
          "SinusoidalPositions: expected tokens of float features, got {} {}; ids need an "
          "Embedding first",
          rows.dtype(), rows.shape().from(1));
  const int64_t features = rows.size(1);
  const Tensor rates = pow(10'000, arange(0, features, 2, DType::Float64) / -features);
  const Tensor angles = unsqueeze(arange(Packing::of(x).longest(), DType::Float64), 1) * rates;
  const Tensor table = flatten(stack({sin(angles), cos(angles)}, 2), 1);
  return add_by_step(x, slice(table, 1, 0, features).to(rows.dtype()));
}

LearnedPositions::LearnedPositions(int64_t max_length, int64_t features, const TimeOptions& options)
    : SequenceLayer(options) {
  require_positive("LearnedPositions", "max_length", max_length);
  require_positive("LearnedPositions", "features", features);
  weight = parameter("weight", randn({max_length, features}));
}

PackedSequence LearnedPositions::forward(const PackedSequence& x) const {
  require(Packing::of(x).longest() <= weight.size(0),
          "LearnedPositions: a sequence of {} steps is longer than max_length {}",
          Packing::of(x).longest(), weight.size(0));
  return add_by_step(x, weight);
}

}  // namespace spool::nn
