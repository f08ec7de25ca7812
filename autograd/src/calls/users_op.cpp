// What a user's op may read, and how gradients pass to users' code and back.
#include "calls/users_op.hpp"

#include <algorithm>

#include "tensor/raw.hpp"

namespace spool {
namespace {

const TensorImpl* address_of(const Tensor& tensor) { return TensorImpl::pointer(tensor).get(); }

struct Guarded {
  const char* name;
  std::shared_ptr<const Op> op;

  Gradients derivative(const Backward& backward) const {
    UsersOp watch(name, {});
    watch.in_derivative = true;
    detail::Modes inside = modes;
    inside.users_op = modes.grad_enabled ? &watch : nullptr;
    Gradients shares;
    {
      const ModesScope scope(inside);
      const LentGradients lent(backward.gradients());
      shares = (*op)->derivative(backward);
    }
    for (Gradient& share : shares) {
      for (Tensor* part : {&share.values, &share.index, &share.factor}) take_back(*part);
    }
    return shares;
  }
  void settings(autograd::Settings& list) const { (*op)->settings(list); }
  std::string formula(size_t input) const { return (*op)->formula(input); }
};

}  // namespace

UsersOp::UsersOp(const char* op_name, Inputs op_inputs) : name(op_name) {
  for (const Tensor& x : op_inputs) inputs.push_back(x);
  std::ranges::sort(inputs, {}, address_of);
}

bool UsersOp::is_intermediate(const Tensor& tensor) const {
  return is_floating(tensor.dtype()) &&
         !std::ranges::binary_search(inputs, address_of(tensor), {}, address_of);
}

void UsersOp::check_operands(Inputs operands) const {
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
  check_operands({tensor});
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
  check_operands({output});
  if (output.defined() && impl(output).storage->intermediate)
    impl(output).storage->intermediate = false;
}

void UsersOp::refuse_unrecorded() const {
  require(std::uncaught_exceptions() > exceptions,
          "{}: the Primitive was never recorded, so its inputs would get no gradient; return "
          "op.record(output, derivative)",
          name);
}

Op guarded(const Op& op) { return Guarded{op->name(), std::make_shared<const Op>(op)}; }

void require_promised_results(const Op& op, Inputs inputs, std::span<Tensor> results) {
  const std::vector<autograd::Layout> promised = op->shape(inputs);
  require(promised.size() == results.size(), "{}: compute gave {} results, but shape gave {}",
          op->name(), results.size(), promised.size());
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor& y = results[i];
    require(y.shape() == promised[i].shape && y.dtype() == promised[i].dtype,
            "{}: compute gave {} {}, but shape gave {} {}", op->name(), y.dtype(), y.shape(),
            promised[i].dtype, promised[i].shape);
    bool is_shared = false;
    for (const Tensor& x : inputs)
      is_shared = is_shared || (x.defined() && impl(x).storage == impl(y).storage);
    if (!promised[i].strides && (is_shared || !y.is_contiguous())) y = raw::clone(y);
  }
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
