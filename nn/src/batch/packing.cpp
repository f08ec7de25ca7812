#include "batch/packing.hpp"

#include <algorithm>
#include <numeric>

#include "spool/autograd.hpp"

namespace spool::nn {

Packing::Packing(std::vector<int64_t> sequence_lengths)
    : lengths(std::move(sequence_lengths)), sorted(lengths.size()), unsorted(lengths.size()) {
  std::iota(sorted.begin(), sorted.end(), 0);
  std::sort(sorted.begin(), sorted.end(), [&](int64_t a, int64_t b) {
    return std::pair(lengths[b], a) < std::pair(lengths[a], b);
  });
  for (int64_t place = 0; place < size(); ++place) unsorted[sorted[place]] = place;
  in_order = std::is_sorted(sorted.begin(), sorted.end());

  for (int64_t active = size(); active > 0; --active) {
    while (longest() < lengths[sorted[active - 1]]) {
      batch_sizes.push_back(active);
      step_starts.push_back(tokens);
      tokens += active;
    }
  }
}

Tensor Packing::index(const std::function<int64_t(int64_t, int64_t)>& f) const {
  std::vector<int64_t> values;
  values.reserve(tokens);
  for (int64_t step = 0; step < longest(); ++step) {
    for (int64_t place = 0; place < batch_sizes[step]; ++place)
      values.push_back(f(sorted[place], step));
  }
  return tensor(values);
}

Tensor Packing::rows_by_sequence() const {
  std::vector<int64_t> rows;
  rows.reserve(tokens);
  for (int64_t sequence = 0; sequence < size(); ++sequence) {
    for (int64_t step = 0; step < lengths[sequence]; ++step) rows.push_back(token(sequence, step));
  }
  return tensor(rows);
}

Tensor Packing::sort(const Tensor& x, int64_t dim) const {
  return in_order ? x : index_select(x, dim, tensor(sorted));
}

Tensor Packing::unsort(const Tensor& x, int64_t dim) const {
  return in_order ? x : index_select(x, dim, tensor(unsorted));
}

bool Packing::is_packed_already(const PaddedBatch& batch) {
  return !batch.batch_first() && batch.packing_->tokens == batch.data_.shape().first(2).product();
}

PackedSequence Packing::pack(const PaddedBatch& batch) {
  const Tensor places = flatten(batch.data_, 0, 1);
  return {batch.packing_,
          is_packed_already(batch) ? places : index_select(places, 0, batch.places_)};
}

PaddedBatch Packing::pad(const PaddedBatch& model, const Tensor& tokens, Scalar padding) {
  const Dims grid = model.data_.shape().first(2);
  const Dims token_shape = tokens.shape().from(1);
  Tensor places = tokens;
  if (!is_packed_already(model)) {
    const Tensor background =
        expand(full({}, padding, tokens.dtype()), Dims{grid.product()}.followed_by(token_shape));
    places = index_copy(background, 0, model.places_, tokens);
  }
  return model.with_data(reshape(places, grid.followed_by(token_shape)));
}

}  // namespace spool::nn
