// Recording: how one call of a primitive becomes an entry.
#include <algorithm>

#include "guards/users_op.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "tape/seams.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

const std::byte* first_element(const Saved* saved) { return impl(saved->tensor).data; }

/// A saved output is kept without its history: with it, the output would own itself.
inline void note_if_output(Saved& saved, const TensorImpl& t, size_t position) {
  if (!saved.tensor.defined()) return;
  const TensorImpl& s = impl(saved.tensor);
  if (s.data == t.data && !s.history.entry && !t.history.entry && is_floating(t.dtype) &&
      s.shape == t.shape && s.strides == t.strides)
    saved.output = static_cast<int>(position);
}

/// There may be thousands of each, so an output meets only what was saved at its own address.
void note_saved_outputs(Entry& entry, std::span<const Tensor> outputs) {
  InlineVector<Saved*, 16> by_address;
  for (Saved& saved : entry.saved) {
    if (saved.tensor.defined()) by_address.emplace_back(&saved);
  }
  std::ranges::sort(by_address, {}, first_element);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined()) continue;
    const TensorImpl& output = impl(outputs[i]);
    for (Saved* saved : std::ranges::equal_range(by_address, output.data, {}, first_element))
      note_if_output(*saved, output, i);
  }
}

}  // namespace

bool is_grad_enabled() { return modes.grad_enabled; }

GradMode::GradMode(bool enabled) : previous_(std::exchange(modes.grad_enabled, enabled)) {}

GradMode::~GradMode() { modes.grad_enabled = previous_; }

Primitive::Primitive(OpName name, std::initializer_list<detail::Borrowed> inputs)
    : Primitive(name, inputs, Author::User) {}

Primitive::Primitive(OpName name, std::span<const Tensor> inputs)
    : Primitive(name, inputs, Author::User) {}

Primitive::Primitive(OpName name, std::initializer_list<detail::Borrowed> inputs, Author author)
    : name_(name.text), outside_(modes) {
  begin(inputs, author);
}

Primitive::Primitive(OpName name, std::span<const Tensor> inputs, Author author)
    : name_(name.text), outside_(modes) {
  InlineVector<detail::Borrowed, 16> borrowed;
  for (const Tensor& input : inputs) borrowed.emplace_back(input);
  begin({borrowed.begin(), borrowed.end()}, author);
}

void Primitive::begin(std::span<const detail::Borrowed> inputs, Author author) {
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
  if (outside_.users_op != nullptr) outside_.users_op->check_operands(inputs);
  if (outside_.observers != nullptr) {
    observed_inputs_.assign(inputs.begin(), inputs.end());
    detail::Observers::begin(outside_.observers);
  }
  if (author == Author::User && outside_.grad_enabled)
    users_op_ = std::make_unique<UsersOp>(name_, inputs);
  modes = {.grad_enabled = false};  // the ops inside this one are neither recorded nor seen
  if (author == Author::User) modes.users_op = users_op_ ? users_op_.get() : outside_.users_op;
}

Primitive::~Primitive() noexcept(false) {
  modes = outside_;
  if (entry_ && users_op_) users_op_->refuse_unrecorded();
}

void Primitive::save(const Tensor& tensor) {
  if (!entry_) return;
  if (!tensor.defined()) return void(entry_->saved.emplace_back(Tensor{}, 0U));
  entry_->saved.emplace_back(kept(tensor), impl(tensor).storage->version.load(), -1,
                             users_op_ && users_op_->is_intermediate(tensor));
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
  if (entry_ && output.defined()) {
    for (Saved& saved : entry_->saved) note_if_output(saved, impl(output), 0);
  }
  attach(output);
  finish({&output, 1}, std::move(derivative));
  return output;
}

std::vector<Tensor> Primitive::record_all(std::vector<Tensor> outputs, Derivative derivative) {
  if (entry_) note_saved_outputs(*entry_, outputs);
  for (Tensor& output : outputs) attach(output);
  finish(outputs, std::move(derivative));
  return outputs;
}

void Primitive::attach(Tensor& output) {
  if (users_op_) users_op_->check_output(output);
  if (!output.defined()) {
    if (entry_) entry_->outputs.emplace_back(Dims{}, DType::Bool, false);
    return;
  }
  const TensorImpl& t = impl(output);
  const bool has_past = t.history.entry != nullptr;
  const bool has_future = entry_ && is_floating(t.dtype);
  if (entry_) entry_->outputs.emplace_back(t.shape, t.dtype);
  // Whoever else holds this tensor must not see its history change.
  if (has_past || (has_future && (handle_count(output) > 1 || t.is_kept)))
    output = raw::alias(output);
  if (has_future) set_history(output, {entry_, entry_->outputs.size() - 1});
}

void Primitive::finish(std::span<const Tensor> outputs, Derivative&& derivative) {
  require(!std::exchange(recorded_, true),
          "{}: the op has already been recorded; give all its outputs to one call of record_all",
          name_);
  if (entry_) {
    require(derivative != nullptr, "{}: the derivative is empty", name_);
    entry_->derivative =
        users_op_ ? UsersOp::guarded(std::move(derivative)) : std::move(derivative);
    entry_->position = next_position();
    entry_.reset();
  }
  if (outside_.users_op != nullptr) outside_.users_op->note_made(outputs);
  if (outside_.observers != nullptr)
    detail::Observers::forward(outside_.observers, {name_, observed_inputs_, outputs});
  modes = outside_;
  users_op_.reset();
}

}  // namespace spool
