#include "spool/autograd/tape.hpp"

#include "inspect/attributes.hpp"
#include "tape/history.hpp"

namespace spool {

Tape Tensor::tape() const {
  const Edge root = edge_of(*this);
  std::vector<TapeEntry> ops;
  for (const Visit& visit : history({&root, 1})) {
    if (!visit->is_leaf) ops.emplace_back(visit.entry());
  }
  return Tape(std::move(ops));
}

TapeEntry Tape::operator[](size_t index) const {
  require(index < size(), "tape: index {} is out of range for {} entries", index, size());
  return entries_[index];
}

std::string_view TapeEntry::name() const { return entry_->name; }

std::vector<Dims> TapeEntry::input_shapes() const {
  std::vector<Dims> shapes;
  for (const Input& input : entry_->inputs) {
    if (input.defined) shapes.push_back(input.shape);
  }
  return shapes;
}

std::vector<Dims> TapeEntry::output_shapes() const {
  std::vector<Dims> shapes;
  for (const Output& output : entry_->outputs) {
    if (output.defined) shapes.push_back(output.shape);
  }
  return shapes;
}

std::string TapeEntry::attributes() const { return attributes_of(*entry_); }

int64_t TapeEntry::saved_bytes() const {
  int64_t bytes = 0;
  for (const Saved& saved : entry_->saved) {
    if (!saved.tensor.defined()) continue;
    const TensorImpl& t = impl(saved.tensor);
    bytes += std::min(t.numel * element_size(t.dtype), t.storage->bytes());
  }
  return bytes;
}

}  // namespace spool
