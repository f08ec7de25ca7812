// The one way that an op is applied: it is put off, or else run and recorded.
#include "calls/apply.hpp"

#include "calls/scheduler.hpp"
#include "calls/users_op.hpp"
#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

/// Only a tensor that has no elements yet needs an op for this.
struct Detach {
  static constexpr auto name = "detach";
  Layout shape(Inputs x) const { return {peek(x[0]).shape, peek(x[0]).dtype, peek(x[0]).strides}; }
};

}  // namespace

void apply_into(const Op& op, Inputs inputs, Op::Results& results) {
  if (modes.scheduler != nullptr && modes.scheduler->put_off(op, inputs, results)) return;
  if (op->is_composed()) return op->compose(inputs, results);
  detail::Recorder recorder(op->name(), inputs, op.author());
  op->run(inputs, recorder, results);
  if (op.author() == Author::User) require_promised_results(op, inputs, results);
  recorder.finish(op, results);
}

Tensor autograd::apply(const Op& op, Inputs inputs) {
  if (!op) fail("apply: the Op is empty");
  Op::Results results;
  apply_into(op, inputs, results);
  if (results.size() != 1)
    fail("{}: the op has {} results; use apply_all", op->name(), results.size());
  return std::move(results[0]);
}

std::vector<Tensor> autograd::apply_all(const Op& op, Inputs inputs) {
  if (!op) fail("apply_all: the Op is empty");
  Op::Results results;
  apply_into(op, inputs, results);
  return {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())};
}

Tensor Tensor::detach() const {
  if (peek(*this).promise == nullptr) return raw::alias(*this);
  const ModesScope constant(
      {.grad_enabled = false, .observers = modes.observers, .scheduler = modes.scheduler});
  return apply(Detach{}, {*this});
}

Tensor Forward::empty(size_t result) const {
  return spool::empty(layout(result).shape, layout(result).dtype);
}

void Inputs::throw_out_of_range(size_t i) const {
  fail("apply: the op reads input {}, but was given {}", i, size());
}

Tensor detail::view_of(const Tensor& base, const Layout& layout) {
  return Tensor(
      make_recycled<TensorImpl>(impl(base), layout.shape, *layout.strides, layout.offset));
}

void detail::throw_no_rule(const char* op, const char* rule) {
  fail("{}: the op has no {} rule; give its struct a method of that name", op, rule);
}

}  // namespace spool
