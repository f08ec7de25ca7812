#include "spool/nn/positions.hpp"

#include <cmath>

#include "batch/offsets.hpp"
#include "batch/packing.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {
namespace {

Tensor add_rows(const Tensor& rows, const Tensor& table, const Tensor& index) {
  require(rows.shape().from(1) == table.shape().from(1) && rows.dtype() == table.dtype(),
          "positions: expected each token to be {} {}, got {} {}", table.dtype(),
          table.shape().from(1), rows.dtype(), rows.shape().from(1));
  return rows + index_select(table, 0, index);
}

/// Float64 `[positions, features / 2]`, rounded up.
Tensor angles_of(const Tensor& positions, int64_t features, double theta) {
  return unsqueeze(positions.to(DType::Float64), 1) *
         pow(theta, arange(0, features, 2, DType::Float64) / -features);
}

}  // namespace

Continued<PackedSequence, Offsets> PositionLayer::run(const PackedSequence& x,
                                                      const Offsets& offsets) const try {
  const std::vector<int64_t> starts = steps_of("positions", offsets, x.size());
  std::vector<int64_t> positions;
  const Tensor steps = Packing::of(x).index([&](int64_t sequence, int64_t step) {
    if (positions.empty() || positions.back() != starts[sequence] + step)
      positions.push_back(starts[sequence] + step);
    return std::ssize(positions) - 1;
  });
  return {x.with_data(mark(x.data(), tensor(positions), steps)), advanced(starts, x)};
} catch (const Error& error) {
  rethrow_with_name(error);
}

Tensor SinusoidalPositions::mark(const Tensor& rows, const Tensor& positions,
                                 const Tensor& steps) const {
  require(rows.dim() == 2 && is_floating(rows.dtype()),
          "SinusoidalPositions: expected tokens of float features, got {} {}; ids need an "
          "Embedding first",
          rows.dtype(), rows.shape().from(1));
  const Tensor angles = angles_of(positions, rows.size(1), 10'000);
  const Tensor table = flatten(stack({sin(angles), cos(angles)}, 2), 1);
  return add_rows(rows, slice(table, 1, 0, rows.size(1)).to(rows.dtype()), steps);
}

LearnedPositions::LearnedPositions(int64_t max_length, int64_t features, const TimeOptions& options)
    : PositionLayer(options) {
  require_positive("LearnedPositions", "max_length", max_length);
  require_positive("LearnedPositions", "features", features);
  weight = parameter("weight", randn({max_length, features}));
}

Tensor LearnedPositions::mark(const Tensor& rows, const Tensor& positions,
                              const Tensor& steps) const {
  int64_t longest = 0;
  for (const int64_t position : positions.values<int64_t>())
    longest = std::max(longest, position + 1);
  require(longest <= weight.size(0),
          "LearnedPositions: a sequence of {} steps is longer than max_length {}", longest,
          weight.size(0));
  return add_rows(rows, weight, index_select(positions, 0, steps));
}

RotaryPositions::RotaryPositions(const RotaryOptions& options)
    : PositionLayer({options.batch_first}), theta_(options.theta) {
  require(theta_ > 0 && std::isfinite(theta_), "RotaryPositions: theta must be positive, got {}",
          theta_);
}

Tensor RotaryPositions::mark(const Tensor& rows, const Tensor& positions,
                             const Tensor& steps) const {
  require(
      (rows.dim() == 2 || rows.dim() == 3) && rows.size(-1) % 2 == 0 && is_floating(rows.dtype()),
      "RotaryPositions: expected float tokens of [features] or [heads, features], with an even "
      "number of features, got {} {}",
      rows.dtype(), rows.shape().from(1));
  const Tensor angles = angles_of(positions, rows.size(-1), theta_);
  const auto by_token = [&](const Tensor& first, const Tensor& second) {
    const Tensor table = index_select(cat({first, second}, 1).to(rows.dtype()), 0, steps);
    return rows.dim() == 3 ? unsqueeze(table, 1) : table;
  };
  const Tensor cosines = cos(angles);
  const Tensor sines = sin(angles);
  const int64_t half = angles.size(1);
  const Tensor swapped = cat({slice(rows, -1, half), slice(rows, -1, 0, half)}, -1);
  return rows * by_token(cosines, cosines) + swapped * by_token(-sines, sines);
}

}  // namespace spool::nn
