#include "batch/inputs.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {

PackedSequence::PackedSequence(Tensor data, std::vector<int64_t> lengths) : data_(std::move(data)) {
  require_lengths_of("PackedSequence", data_, lengths);
  packing_ = std::make_shared<const Packing>(std::move(lengths));
}

PackedSequence::PackedSequence(std::shared_ptr<const Packing> packing, Tensor data)
    : data_(std::move(data)), packing_(std::move(packing)) {}

int64_t PackedSequence::size() const { return packing_->size(); }
const std::vector<int64_t>& PackedSequence::lengths() const& { return packing_->lengths; }
const std::vector<int64_t>& PackedSequence::batch_sizes() const& { return packing_->batch_sizes; }
const std::vector<int64_t>& PackedSequence::sorted_indices() const& { return packing_->sorted; }
const std::vector<int64_t>& PackedSequence::unsorted_indices() const& { return packing_->unsorted; }

PackedSequence PackedSequence::with_data(Tensor data) const {
  require(data.dim() > 0 && data.size(0) == packing_->tokens,
          "with_data: expected a row for each of {} tokens, got shape {}", packing_->tokens,
          data.shape());
  return {packing_, std::move(data)};
}

PackedSequence PackedSequence::map(const std::function<Tensor(const Tensor&)>& f) const {
  return with_data(f(data_));
}

PaddedBatch::PaddedBatch(Tensor data, std::vector<int64_t> lengths, const PaddedLayout& layout)
    : data_(std::move(data)), layout_(layout) {
  const char* const dims = layout.batch_first ? "[batch, steps, ...]" : "[steps, batch, ...]";
  require(data_.dim() >= 2, "PaddedBatch: expected {}, got shape {}", dims, data_.shape());
  const int64_t batch = data_.size(layout.batch_first ? 0 : 1);
  const int64_t steps = data_.size(layout.batch_first ? 1 : 0);
  require(std::ssize(lengths) == batch,
          "PaddedBatch: got {} lengths for the {} rows of shape {}, read as {}; check .batch_first",
          lengths.size(), batch, data_.shape(), dims);
  for (int64_t row = 0; row < batch; ++row) {
    require(lengths[row] >= 0 && lengths[row] <= steps,
            "PaddedBatch: row {} has length {}, but shape {}, read as {}, has {} steps", row,
            lengths[row], data_.shape(), dims, steps);
  }
  packing_ = std::make_shared<const Packing>(std::move(lengths));
  places_ = packing_->index([&](int64_t row, int64_t step) {
    const int64_t column =
        layout.padding_side == Side::Left ? step + steps - packing_->lengths[row] : step;
    return layout.batch_first ? row * steps + column : column * batch + row;
  });
}

int64_t PaddedBatch::size() const { return packing_->size(); }
const std::vector<int64_t>& PaddedBatch::lengths() const& { return packing_->lengths; }

Tensor PaddedBatch::mask() const {
  return Packing::pad(*this, ones({packing_->tokens}, DType::Bool), false).data();
}

PaddedBatch PaddedBatch::with_data(Tensor data) const {
  require(data.shape().first(2) == data_.shape().first(2),
          "with_data: expected a shape that starts with {}, got {}", data_.shape().first(2),
          data.shape());
  PaddedBatch result = *this;
  result.data_ = std::move(data);
  return result;
}

PaddedBatch PaddedBatch::map(const std::function<Tensor(const Tensor&)>& f) const {
  return Packing::pad(*this, Packing::pack(*this).map(f).data(), 0);
}

}  // namespace spool::nn
