// Recording: how one call of a primitive becomes an entry.
#include <algorithm>

#include "tape/audience.hpp"
#include "tape/entry.hpp"
#include "tape/lineage.hpp"
#include "tensor/raw.hpp"

namespace spool {

template <class Inputs>
void Primitive::begin(const Inputs& inputs) {
  was_enabled_ = grad_enabled;
  observers_ = observers;
  scope_ = no_grad_scope;
  if (scope_ != 0) lineage_ = static_cast<uint8_t>(lineage_after(inputs));
  const auto wants_gradient = [](const Tensor& input) {
    return input.defined() && impl(input).requires_grad;
  };
  if (was_enabled_ && std::any_of(inputs.begin(), inputs.end(), wants_gradient)) {
    entry_ = make_recycled<Entry>(name_);
    for (const Tensor& input : inputs) {
      if (input.defined()) {
        entry_->inputs.emplace_back(edge_of(input), impl(input).shape, impl(input).dtype, true);
      } else {
        entry_->inputs.emplace_back(Edge{}, Dims{}, DType::Bool, false);
      }
    }
  }
  if (observers_ != nullptr) {
    observed_inputs_.assign(inputs.begin(), inputs.end());
    Audience::begin(observers_);
  }
  grad_enabled = false;
  observers = nullptr;
  no_grad_scope = 0;
}

Primitive::Primitive(OpName name, std::span<const Tensor> inputs) : name_(name.text) {
  begin(inputs);
}

Primitive::Primitive(OpName name, std::initializer_list<detail::Borrowed> inputs)
    : name_(name.text) {
  begin(inputs);
}

Primitive::~Primitive() {
  grad_enabled = was_enabled_;
  observers = observers_;
  no_grad_scope = scope_;
}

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

void Primitive::attach(Tensor& output) {
  if (!output.defined()) {
    if (entry_) entry_->outputs.emplace_back(Dims{}, DType::Bool, false);
    return;
  }
  const bool has_past = impl(output).history.entry != nullptr;
  if (!entry_) {
    if (has_past || (lineage_ != 0 && handle_count(output) > 1)) output = raw::alias(output);
    if (lineage_ == 0) return;
    impl(output).lineage = static_cast<Lineage>(lineage_);
    impl(output).scope = scope_;
    return;
  }

  const size_t index = entry_->outputs.size();
  entry_->outputs.emplace_back(impl(output).shape, impl(output).dtype);
  if (!is_floating(impl(output).dtype)) return;
  // A saved output keeps this handle, which has no history: with it, the output would own itself.
  for (Saved& saved : entry_->saved) {
    if (!has_past && saved.tensor.is(output)) saved.output = static_cast<int>(index);
  }
  // Whoever else holds this tensor must not see its history change.
  if (has_past || handle_count(output) > 1) output = raw::alias(output);
  set_history(output, {entry_, index});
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
  if (observers_ != nullptr) Audience::forward(observers_, {name_, observed_inputs_, outputs});
  grad_enabled = was_enabled_;
  observers = observers_;
  no_grad_scope = scope_;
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

}  // namespace spool
