// Recording: how one call of an op becomes an entry.
#include <algorithm>
#include <cstring>

#include "tape/entry.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

void copy_if_small(const TensorImpl& constant, Input& input) {
  if (constant.numel > 4 || constant.shape.size() > 1) return;
  const int64_t size = element_size(constant.dtype);
  const int64_t step = constant.shape.empty() ? 0 : constant.strides[0] * size;
  for (int64_t i = 0; i < constant.numel; ++i)
    std::memcpy(&input.constant[i * size], constant.data + i * step, size);
  input.constant_size = static_cast<uint8_t>(constant.numel);
}

/// A saved output is kept without its history, or it would own itself. This notes which it is.
void find_saved_outputs(Entry& entry, std::span<const Tensor> outputs) {
  const auto is_output = [](const Saved& saved, const TensorImpl& y) {
    const TensorImpl& s = impl(saved.tensor);
    return s.data == y.data && !s.history.entry && !y.history.entry && is_floating(y.dtype) &&
           s.shape == y.shape && s.strides == y.strides;
  };
  if (outputs.size() == 1 && outputs[0].defined()) {
    for (Saved& saved : entry.saved)
      saved.output = saved.tensor.defined() && is_output(saved, impl(outputs[0])) ? 0 : -1;
    return;
  }
  // There may be thousands of each, so an output meets only what was saved at its own address.
  const auto address = [](const Saved* saved) { return impl(saved->tensor).data; };
  InlineVector<Saved*, 16> candidates;
  for (Saved& saved : entry.saved) {
    if (saved.tensor.defined() && !impl(saved.tensor).history.entry)
      candidates.emplace_back(&saved);
  }
  if (candidates.size() > 1) std::ranges::sort(candidates, {}, address);
  for (size_t i = 0; i < outputs.size() && candidates.size() > 0; ++i) {
    if (!outputs[i].defined()) continue;
    const TensorImpl& y = impl(outputs[i]);
    for (Saved* saved : std::ranges::equal_range(candidates, y.data, {}, address)) {
      if (is_output(*saved, y)) saved->output = static_cast<int>(i);
    }
  }
}

}  // namespace

std::shared_ptr<Entry> new_entry(const char* name, Inputs inputs) {
  bool is_wanted = false;
  for (const Tensor& x : inputs) is_wanted = is_wanted || (x.defined() && impl(x).requires_grad);
  if (!is_wanted) return nullptr;

  std::shared_ptr<Entry> entry = make_recycled<Entry>(name);
  entry->inputs.reserve(inputs.size());
  for (const Tensor& x : inputs) {
    if (!x.defined()) {
      entry->inputs.emplace_back(Edge{}, Dims{}, DType::Bool, false);
      continue;
    }
    const TensorImpl& t = impl(x);
    Input& input = entry->inputs.emplace_back(edge_of(x), t.shape, t.dtype, true);
    if (!t.requires_grad) copy_if_small(t, input);
  }
  return entry;
}

void save(Entry& entry, const Tensor& tensor, bool intermediate) {
  if (!tensor.defined()) return void(entry.saved.emplace_back());
  const Storage* storage = impl(tensor).storage.get();
  entry.saved.emplace_back(kept(tensor), storage, storage->version.load(), intermediate);
}

void record(const std::shared_ptr<Entry>& entry, const Op& op, std::span<Tensor> outputs) {
  if (entry->saved.size() > 0) find_saved_outputs(*entry, outputs);
  entry->op = op;
  entry->position = next_position();
  thread_local constinit std::array<const void*, 8> recent{};
  entry->earlier = std::exchange(recent[entry->position % recent.size()], entry.get());
  entry->outputs.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor& y = outputs[i];
    if (!y.defined()) {
      entry->outputs.emplace_back(Dims{}, DType::Bool, false);
      continue;
    }
    entry->outputs.emplace_back(impl(y).shape, impl(y).dtype);
    if (!is_floating(impl(y).dtype)) continue;
    // Whoever else holds this tensor must not see its history change.
    if (handle_count(y) > 1 || impl(y).is_kept) y = raw::alias(y);
    set_history(y, {entry, i});
  }
}

void make_leaf(const Tensor& tensor) {
  std::shared_ptr<Entry> leaf = make_recycled<Entry>("leaf");
  leaf->is_leaf = true;
  leaf->position = next_position();
  leaf->outputs.emplace_back(impl(tensor).shape, impl(tensor).dtype);
  set_history(tensor, {std::move(leaf)});
}

}  // namespace spool
