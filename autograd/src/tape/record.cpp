// Recording: how one call of a primitive becomes an entry.
#include <algorithm>

#include "guards/users_op.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "tape/seams.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

bool is_same_view(const Tensor& saved, const TensorImpl& output) {
  if (!saved.defined()) return false;
  const TensorImpl& t = impl(saved);
  return t.data == output.data && !t.history.entry && t.shape == output.shape &&
         t.strides == output.strides;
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
  if (users_op_) users_op_->check_output(output);
  if (!output.defined()) {
    if (entry_) entry_->outputs.emplace_back(Dims{}, DType::Bool, false);
    return;
  }
  const TensorImpl& t = impl(output);
  const bool has_past = t.history.entry != nullptr;
  const bool has_future = entry_ && is_floating(t.dtype);
  if (entry_) {
    // A saved output is kept without its history: with it, the output would own itself.
    for (Saved& saved : entry_->saved) {
      if (has_future && !has_past && is_same_view(saved.tensor, t))
        saved.output = static_cast<int>(entry_->outputs.size());
    }
    entry_->outputs.emplace_back(t.shape, t.dtype);
  }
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
