#include "batch/offsets.hpp"

#include "batch/packing.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {

std::vector<int64_t> steps_of(const char* op, const Offsets& offsets, int64_t sequences) {
  if (offsets.steps.empty()) return std::vector<int64_t>(sequences);
  require_state_of(op, std::ssize(offsets.steps), sequences);
  for (const int64_t step : offsets.steps)
    require(step >= 0 && step <= INT64_MAX / 2, "{}: an offset must be from 0 to 2^62, got {}", op,
            step);
  return offsets.steps;
}

Offsets advanced(std::vector<int64_t> steps, const PackedSequence& chunk) {
  for (size_t i = 0; i < steps.size(); ++i) steps[i] += chunk.lengths()[i];
  return {std::move(steps)};
}

void require_state_of(const char* op, int64_t held, int64_t sequences) {
  require(held == sequences,
          "{}: the state holds {} sequences, but the input has {}; select() those that go on, or "
          "give the others a length of 0",
          op, held, sequences);
}

void require_selectable(const std::vector<int64_t>& indices, int64_t sequences) {
  for (const int64_t index : indices) {
    require(index >= 0 && index < sequences,
            "select: index {} is not one of the state's {} sequences", index, sequences);
  }
}

Offsets Offsets::select(const std::vector<int64_t>& indices) const {
  if (steps.empty()) return {};
  require_selectable(indices, std::ssize(steps));
  Offsets chosen;
  for (const int64_t index : indices) chosen.steps.push_back(steps[index]);
  return chosen;
}

Tensor select(const Tensor& state, const std::vector<int64_t>& indices) {
  if (!state.defined()) return state;
  require(state.dim() == 2 || state.dim() == 3,
          "select: expected a state of [layers, batch, size] or a cell's [batch, size], got {}",
          state.shape());
  require_selectable(indices, state.size(-2));
  return index_select(state, -2, tensor(indices));
}

PackedSequence PackedSequence::select(const std::vector<int64_t>& indices) const {
  require_selectable(indices, size());
  std::vector<int64_t> chosen = Offsets{lengths()}.select(indices).steps;
  const Tensor rows = Packing(chosen).index(
      [&](int64_t sequence, int64_t step) { return packing_->token(indices[sequence], step); });
  return {index_select(data_, 0, rows), std::move(chosen)};
}

PaddedBatch PaddedBatch::select(const std::vector<int64_t>& indices) const {
  require_selectable(indices, size());
  return {index_select(data_, batch_first() ? 0 : 1, tensor(indices)),
          Offsets{lengths()}.select(indices).steps, layout_};
}

}  // namespace spool::nn
