// Recording: how one call of a primitive becomes an entry.
#include <algorithm>

#include "tape/seams.hpp"
#include "tensor/raw.hpp"

namespace spool {

Primitive::Primitive(OpName name, std::initializer_list<detail::Borrowed> inputs)
    : name_(name.text), outside_(modes) {
  begin(inputs);
}

Primitive::Primitive(OpName name, std::span<const Tensor> inputs)
    : name_(name.text), outside_(modes) {
  InlineVector<detail::Borrowed, 16> borrowed;
  for (const Tensor& input : inputs) borrowed.emplace_back(input);
  begin({borrowed.begin(), borrowed.end()});
}

void Primitive::begin(std::span<const detail::Borrowed> inputs) {
  if (outside_.region != nullptr) await_inputs(name_, inputs);
  const auto wants_gradient = [](const Tensor& x) { return x.defined() && impl(x).requires_grad; };
  if (outside_.grad_enabled && std::any_of(inputs.begin(), inputs.end(), wants_gradient)) {
    entry_ = make_recycled<Entry>(name_);
    for (const Tensor& x : inputs) {
      if (!x.defined()) {
        entry_->inputs.emplace_back(Edge{}, Dims{}, DType::Bool, false);
        continue;
      }
      const TensorImpl& t = impl(x);
      entry_->inputs.emplace_back(t.requires_grad ? t.history : Edge{}, t.shape, t.dtype, true);
      if (!t.requires_grad) note_constant(*entry_, x);
    }
  }
  if (outside_.no_grad_scope != 0) lineage_ = lineage_after(name_, inputs);
  if (outside_.observers != nullptr) {
    observed_inputs_.assign(inputs.begin(), inputs.end());
    detail::Observers::begin(outside_.observers);
  }
  modes = {.grad_enabled = false};  // the ops inside this one are neither recorded nor seen
}

Primitive::~Primitive() { modes = outside_; }

void Primitive::save(const Tensor& tensor) {
  if (entry_)
    entry_->saved.emplace_back(tensor, tensor.defined() ? impl(tensor).storage->version.load() : 0);
}

void Primitive::save_for(size_t input, const Tensor& tensor) {
  if (!entry_) return;
  require(input < entry_->inputs.size(), "{}: save_for names input {} of {}", name_, input,
          entry_->inputs.size());
  entry_->inputs[input].edge.entry ? save(tensor) : save({});
}

void Primitive::differentiable_once() {
  if (entry_) entry_->differentiable_once = true;
}

Tensor Primitive::record(Tensor output, Derivative derivative) {
  attach(output);
  finish({&output, 1}, std::move(derivative));
  return output;
}

std::vector<Tensor> Primitive::record_all(std::vector<Tensor> outputs, Derivative derivative) {
  for (Tensor& output : outputs) attach(output);
  finish(outputs, std::move(derivative));
  return outputs;
}

void Primitive::attach(Tensor& output) {
  if (!output.defined()) {
    if (entry_) entry_->outputs.emplace_back(Dims{}, DType::Bool, false);
    return;
  }
  const TensorImpl& t = impl(output);
  const bool has_past = t.history.entry != nullptr;
  const bool has_future = (entry_ || lineage_ != Lineage::None) && is_floating(t.dtype);
  if (entry_) {
    // A saved output keeps this handle, which has no history: with it, the output would own itself.
    for (Saved& saved : entry_->saved) {
      if (has_future && !has_past && saved.tensor.is(output))
        saved.output = static_cast<int>(entry_->outputs.size());
    }
    entry_->outputs.emplace_back(t.shape, t.dtype);
  }
  // Whoever else holds this tensor must not see its history change.
  if (has_past || (has_future && handle_count(output) > 1)) output = raw::alias(output);
  if (!has_future) return;
  if (entry_) return set_history(output, {entry_, entry_->outputs.size() - 1});
  impl(output).lineage = lineage_;
  impl(output).scope = outside_.no_grad_scope;
}

void Primitive::finish(std::span<const Tensor> outputs, Derivative&& derivative) {
  require(!std::exchange(recorded_, true),
          "{}: the op has already been recorded; give all its outputs to one call of record_all",
          name_);
  if (entry_) {
    require(derivative != nullptr, "{}: the derivative is empty", name_);
    entry_->derivative = std::move(derivative);
    entry_->position = next_position();
    entry_.reset();
  }
  if (outside_.observers != nullptr)
    detail::Observers::forward(outside_.observers, {name_, observed_inputs_, outputs});
  modes = outside_;
}

}  // namespace spool
