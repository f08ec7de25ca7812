// What a user's Primitive may read, and how gradients pass to users' code and back.
#include "guards/users_op.hpp"

#include <algorithm>

#include "tensor/raw.hpp"

namespace spool {
namespace {

const TensorImpl* address_of(const Tensor& tensor) { return TensorImpl::pointer(tensor).get(); }

}  // namespace

UsersOp::UsersOp(const char* op_name, std::span<const Borrowed> op_inputs)
    : name(op_name), inputs(op_inputs.begin(), op_inputs.end()) {
  std::ranges::sort(inputs, {}, address_of);
}

bool UsersOp::is_intermediate(const Tensor& tensor) const {
  return is_floating(tensor.dtype()) &&
         !std::ranges::binary_search(inputs, address_of(tensor), {}, address_of);
}

void UsersOp::check_operands(std::span<const Borrowed> operands) const {
  for (const Tensor& x : operands) {
    if (in_derivative) {
      require(!x.defined() || !impl(x).storage->intermediate,
              "{}: under create_graph the derivative reads a tensor that the forward pass made on "
              "the way, and that so has no history. Compute it again from the saved inputs, or "
              "return b.through(twin)",
              name);
      continue;
    }
    if (!x.defined() || !x.requires_grad() || !is_intermediate(x)) continue;
    require(impl(x).history.entry->position > start,  // a tape of the op's own is its affair
            "{}: the forward pass reads a tensor of shape {} that requires a gradient, but is not "
            "among the Primitive's inputs, and so would get none. List it there, or detach() it",
            name, x.shape());
  }
}

void UsersOp::check_read(const Tensor& tensor) const {
  check_operands(std::array<Borrowed, 1>{tensor});
  require(!in_derivative || !tensor.requires_grad(),
          "{}: under create_graph the derivative reads a tensor's elements, which the tape cannot "
          "record. Write it with ops, return b.through(twin), or detach() what is a constant",
          name);
}

void UsersOp::note_made(std::span<const Tensor> results) const {
  for (const Tensor& x : results) {
    if (!in_derivative && x.defined() && is_floating(x.dtype()) && !has_other_views(impl(x)))
      impl(x).storage->intermediate = true;
  }
}

void UsersOp::check_output(const Tensor& output) const {
  check_operands(std::array<Borrowed, 1>{output});
  if (output.defined() && impl(output).storage->intermediate)
    impl(output).storage->intermediate = false;
}

void UsersOp::refuse_unrecorded() const {
  require(std::uncaught_exceptions() > exceptions,
          "{}: the Primitive was never recorded, so its inputs would get no gradient; return "
          "op.record(output, derivative)",
          name);
}

Derivative UsersOp::guarded(Derivative derivative) {
  return [derivative = std::move(derivative)](const Backward& backward) {
    UsersOp watch(backward.entry_->name, {});
    watch.in_derivative = true;
    detail::Modes inside = modes;
    inside.users_op = modes.grad_enabled ? &watch : nullptr;
    Gradients shares;
    {
      const ModesScope scope(inside);
      const LentGradients lent(backward.gradients_);
      shares = derivative(backward);
    }
    for (Gradient& share : shares) {
      for (Tensor* part : {&share.values, &share.index, &share.factor}) take_back(*part);
    }
    return shares;
  };
}

LentGradients::LentGradients(std::span<Tensor> gradients) {
  for (Tensor& gradient : gradients) {
    if (!gradient.defined()) continue;
    const bool recorded = modes.grad_enabled && gradient.requires_grad();
    gradient = recorded ? gradient.clone() : raw::own(std::move(gradient));
    impl(lent_.emplace_back(gradient)).is_lent = true;
  }
}

LentGradients::~LentGradients() {
  for (const Tensor& gradient : lent_) TensorImpl::pointer(gradient)->is_lent = false;
}

void take_back(Tensor& gradient) {
  if (gradient.defined() && !(modes.grad_enabled && gradient.requires_grad()))
    gradient = raw::own(std::move(gradient));
}

Scalar Tensor::only_element() const {
  require(numel() == 1, "item: expected one element, got shape {}; to_vector() reads them all",
          peek(*this).shape);
  if (modes.users_op != nullptr) modes.users_op->check_read(*this);
  return with_element_type(dtype(),
                           [&]<class T>(T) { return Scalar(*static_cast<const T*>(address())); });
}

Tensor Tensor::readable(DType dtype, bool converts) const {
  if (modes.users_op != nullptr) modes.users_op->check_read(*this);
  if (dtype == this->dtype()) return is_contiguous() ? raw::alias(*this) : raw::clone(*this);
  require(converts, "values: asked for {} elements of a {} tensor; to_vector<T>() converts", dtype,
          this->dtype());
  return raw::convert(*this, dtype);
}

}  // namespace spool
