// What surrounds each call of an op: its entry, the observers, and the checks on a user's op.
#include "calls/users_op.hpp"
#include "observers/observers.hpp"
#include "tensor/raw.hpp"

namespace spool::detail {

Recorder::Recorder(const char* name, Inputs inputs, Author author) : name_(name), outside_(modes) {
  if (outside_.scheduler != nullptr) {
    for (const Tensor& x : inputs) {
      if (x.defined()) complete(&peek(x), name);
    }
  }
  if (outside_.grad_enabled) entry_ = new_entry(name, inputs);
  if (outside_.users_op != nullptr) outside_.users_op->check_operands(inputs);
  if (outside_.observers != nullptr) {
    for (const Tensor& x : inputs) observed_inputs_.push_back(x);
    Observers::begin(outside_.observers);
  }
  if (author == Author::User && outside_.grad_enabled)
    users_op_ = std::make_unique<UsersOp>(name, inputs);
  modes = {.grad_enabled = false};  // the ops inside this one are neither recorded nor seen
  if (author == Author::User) modes.users_op = users_op_ ? users_op_.get() : outside_.users_op;
}

Recorder::~Recorder() noexcept(false) {
  modes = outside_;
  if (entry_ && users_op_) users_op_->refuse_unrecorded();
}

void Recorder::save(const Tensor& tensor) {
  if (entry_)
    spool::save(*entry_, tensor,
                users_op_ && tensor.defined() && users_op_->is_intermediate(tensor));
}

void Recorder::save_for(size_t input, const Tensor& tensor) {
  if (!entry_) return;
  require(input < entry_->inputs.size(), "{}: save_for names input {} of {}", name_, input,
          entry_->inputs.size());
  entry_->inputs[input].edge.entry ? save(tensor) : save({});
}

void Recorder::differentiable_once() {
  if (entry_) entry_->differentiable_once = true;
}

void Recorder::finish(const Op& op, std::span<Tensor> outputs) {
  require(!std::exchange(finished_, true),
          "{}: the op has already been recorded; give all its outputs to one call of record_all",
          name_);
  for (const Tensor& y : outputs) {
    if (users_op_) users_op_->check_output(y);
  }
  if (entry_) {
    users_op_ ? record(entry_, guarded(op), outputs) : record(entry_, op, outputs);
    entry_.reset();
  } else {
    for (Tensor& y : outputs) {
      if (y.defined() && impl(y).history.entry) y = raw::alias(y);  // an input, passed on as it is
    }
  }
  if (outside_.users_op != nullptr) outside_.users_op->note_made(outputs);
  if (outside_.observers != nullptr)
    Observers::forward(outside_.observers, {name_, observed_inputs_, outputs});
  modes = outside_;
  users_op_.reset();
}

}  // namespace spool::detail
