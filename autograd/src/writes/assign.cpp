// Arithmetic in place: `add_` and its kin, and compound assignment.
#include "calls/users_op.hpp"
#include "leaves/attachments.hpp"
#include "ops/subscript.hpp"
#include "writes/writes.hpp"

namespace spool {
namespace {

struct Arithmetic {
  Function op;
  const char* method;
  const char* compound;
  Tensor (*out_of_place)(const Operand&, const Operand&);
};
constexpr Arithmetic addition{Function::add, "add_", "+=", add};
constexpr Arithmetic subtraction{Function::sub, "sub_", "-=", sub};
constexpr Arithmetic multiplication{Function::mul, "mul_", "*=", mul};
constexpr Arithmetic division{Function::div, "div_", "/=", div};

bool wants_gradient(const Operand& x) {
  return is_grad_enabled() && x.tensor() != nullptr && x.tensor()->requires_grad();
}

/// Throws unless the result has a place in `a`.
void require_fit(const char* name, const Arithmetic& rule, const Tensor& a, const Operand& b) {
  const DType operand = b.tensor() != nullptr ? b.tensor()->dtype() : b.number().default_dtype();
  const DType result = std::max(operand, rule.op == Function::div ? DType::Float32 : DType::Bool);
  require(result <= a.dtype() || is_floating(a.dtype()),
          "{}: a {} result does not fit in a {} tensor; convert it with .to()", name, result,
          a.dtype());
  require(rule.op != Function::sub || a.dtype() != DType::Bool,
          "{}: Bool tensors do not subtract; use ^", name);
  if (b.tensor() == nullptr) return;
  require(raw::broadcasts_to(peek(*b.tensor()).shape, peek(a).shape),
          "{}: shape {} does not broadcast to {}, the shape that it writes to; use a = a {} b",
          name, peek(*b.tensor()).shape, peek(a).shape, rule.compound[0]);
}

Tensor in_place(const char* name, const Arithmetic& rule, const Tensor& a, const Operand& b) {
  require_fit(name, rule, a, b);
  require(!wants_gradient(b),
          "{}: the operand requires a gradient, which a write would drop; use a = a {} b, detach() "
          "the operand, or put the write under NoGrad",
          name, rule.compound[0]);
  if (modes.users_op != nullptr && b.tensor() != nullptr)
    modes.users_op->check_operands({*b.tensor()});
  const auto [x, y] = promote(a, b, rule.op == Function::div ? DType::Float32 : DType::Bool);
  begin_write(name, a, "the form a = a + b");
  raw::binary_into(rule.op, x, apart_from(x, y), x);
  if (!x.is(a)) raw::copy(x, a);
  return a;
}

/// As in PyTorch, a write under NoGrad changes a tensor's elements and leaves its history.
struct Write {
  static constexpr auto name = "write";

  Layout shape(Inputs x) const { return like(x[0]); }
  Tensor compute(Forward& f) const { return f[1]; }
  Gradients derivative(const Backward& b) const { return {b.grad(), {}}; }
};

Tensor with_history_of(const Tensor& old, const Tensor& elements) {
  const EnableGrad recording;
  return apply(Write{}, {old, elements});
}

/// `retain_grad()` goes with the variable, as in PyTorch.
void keep_retaining(const Tensor& old, const Tensor& result) {
  const Edge& edge = peek(old).history;
  if (!edge.entry || edge.entry->is_leaf || !result.requires_grad()) return;
  const auto& attachments = edge.entry->outputs[edge.output].attachments;
  if (attachments && attachments->keeps_grad) result.retain_grad();
}

/// If no other variable or view can see `a`, a new tensor in its place is as good as a write. That
/// can be recorded or put off, and leaves alone what the tape has saved.
Tensor& replace(const Arithmetic& rule, Tensor& a, const Operand& b) {
  require_fit(rule.compound, rule, a, b);
  Tensor result = rule.out_of_place(a, b).to(a.dtype());
  if (a.requires_grad() && !is_grad_enabled()) result = with_history_of(a, result);
  if (!peek(a).is_lent) {
    keep_retaining(a, result);
    return a = std::move(result);
  }
  become(a, result);  // the engine's handle must see the change too
  return a;
}

Tensor& assign(const Arithmetic& rule, Tensor& a, const Operand& b) {
  const TensorImpl& t = peek(a);
  const bool is_weight = t.requires_grad && t.promise == nullptr && a.is_leaf();
  const bool recorded = wants_gradient(a) || wants_gradient(b);
  if (!is_weight && !(t.is_state && !is_grad_enabled()) && !(t.is_lent && !recorded)) {
    require(handle_count(a) == 1 || t.is_lent,
            "{0}: another variable or a temporary holds the very same tensor, so this could mean "
            "two things. Write "
            "a = a {1} b to leave the other alone, or a.{2}(b) to change both",
            rule.compound, rule.compound[0], rule.method);
    if (has_other_views(t)) {
      require(!recorded,
              "{0}: the tape cannot record a write to elements that another tensor shares, such as "
              "a view's base or a grad(). Write a = a {1} b for a new tensor, collect rows with "
              "push_back and stack, or put an update under NoGrad",
              rule.compound, rule.compound[0]);
    } else if (recorded || t.requires_grad || t.promise != nullptr ||
               (!t.frozen &&
                (modes.scheduler != nullptr || t.storage->kept > 0 || is_expanded(a)))) {
      return replace(rule, a, b);
    }
  }
  in_place(rule.compound, rule, a, b);
  return a;
}

void assign_to_temporary(const Arithmetic& rule, Tensor& a, const Operand& b) {
  if (part_of(a) == nullptr) {
    require(has_other_views(peek(a)) || handle_count(a) > 1,
            "{}: the left side is a temporary that nothing else can see, so the result would be "
            "lost",
            rule.compound);
    return void(assign(rule, a, b));
  }
  require_fit(rule.compound, rule, a, b);
  // A product saves its factors, and this one is about to be overwritten.
  const bool is_saved = rule.op == Function::mul || rule.op == Function::div;
  Tensor value = rule.out_of_place(is_saved && wants_gradient(b) ? a.clone() : a, b);
  write_part(std::move(a), std::move(value));
}

}  // namespace

void become(const Tensor& tensor, const Tensor& result) {
  keep_retaining(tensor, result);
  TensorImpl& to = peek(tensor);
  TensorImpl& from = peek(result);
  std::swap(to.storage, from.storage);
  std::swap(to.data, from.data);
  std::swap(to.strides, from.strides);
  std::swap(to.contiguous, from.contiguous);
  std::swap(to.history, from.history);
  std::swap(to.requires_grad, from.requires_grad);
  std::swap(to.is_kept, from.is_kept);
  std::swap(to.promise, from.promise);
  std::swap(to.ticket, from.ticket);
  to.origin.reset();
  for (TensorImpl* t : {&to, &from}) {
    if (t->promise != nullptr && t->ticket >= 0) t->promise->awaiting[t->ticket] = t;
  }
}

Tensor Tensor::add_(const Operand& other) const { return in_place("add_", addition, *this, other); }
Tensor Tensor::sub_(const Operand& other) const {
  return in_place("sub_", subtraction, *this, other);
}
Tensor Tensor::mul_(const Operand& other) const {
  return in_place("mul_", multiplication, *this, other);
}
Tensor Tensor::div_(const Operand& other) const { return in_place("div_", division, *this, other); }

Tensor& operator+=(Tensor& a, const Operand& b) { return assign(addition, a, b); }
Tensor& operator-=(Tensor& a, const Operand& b) { return assign(subtraction, a, b); }
Tensor& operator*=(Tensor& a, const Operand& b) { return assign(multiplication, a, b); }
Tensor& operator/=(Tensor& a, const Operand& b) { return assign(division, a, b); }

void operator+=(Tensor&& part, const Operand& b) { assign_to_temporary(addition, part, b); }
void operator-=(Tensor&& part, const Operand& b) { assign_to_temporary(subtraction, part, b); }
void operator*=(Tensor&& part, const Operand& b) { assign_to_temporary(multiplication, part, b); }
void operator/=(Tensor&& part, const Operand& b) { assign_to_temporary(division, part, b); }

}  // namespace spool
