// Arithmetic in place, and compound assignment, which is either that or a new tensor.
#include "guards/writes.hpp"
#include "ops/support.hpp"
#include "tape/entry.hpp"

namespace spool {
namespace {

struct Arithmetic {
  Binary op;
  const char* method;
  const char* compound;
  Tensor (*out_of_place)(const Operand&, const Operand&);
};
constexpr Arithmetic addition{Binary::Add, "add_", "+=", add};
constexpr Arithmetic subtraction{Binary::Sub, "sub_", "-=", sub};
constexpr Arithmetic multiplication{Binary::Mul, "mul_", "*=", mul};
constexpr Arithmetic division{Binary::Div, "div_", "/=", div};

bool wants_gradient(const Operand& x) {
  return is_grad_enabled() && x.tensor() != nullptr && x.tensor()->requires_grad();
}

Tensor in_place(const char* name, const Arithmetic& rule, const Tensor& a, const Operand& b) {
  require(!wants_gradient(b),
          "{}: the operand requires a gradient, which a write would drop; use a = a {} b, or "
          "detach() it",
          name, rule.compound[0]);
  const auto [x, y] = promote(a, b, rule.op == Binary::Div ? DType::Float32 : DType::Bool);
  require(x.dtype() == a.dtype() || is_floating(a.dtype()),
          "{}: a {} result does not fit in a {} tensor; convert it with .to()", name, x.dtype(),
          a.dtype());
  require(rule.op != Binary::Sub || x.dtype() != DType::Bool,
          "{}: Bool tensors do not subtract; use ^", name);
  require(raw::broadcasts_to(y.shape(), a.shape()),
          "{}: shape {} does not broadcast to {}, the shape that it writes to", name, y.shape(),
          a.shape());
  begin_write(name, a, "the form a = a + b");
  raw::binary_into(rule.op, x, apart_from(x, y), x);
  if (!x.is(a)) raw::copy(x, a);
  return a;
}

uint8_t bit_of(const Arithmetic& rule) { return 1 << static_cast<int>(rule.op); }

Lineage lineage_or_none(const Operand& x) {
  return x.tensor() != nullptr ? lineage_of(*x.tensor()) : Lineage::None;
}

bool can_hold_result(const Tensor& a, const Operand& b) {
  return is_floating(a.dtype()) && !is_expanded(a) &&
         (b.tensor() == nullptr || raw::broadcasts_to(b.tensor()->shape(), a.shape()));
}

/// Whether a write that recording would not have made seems to be a step of a forward pass. An
/// update scales a weight, or blends it with others or with its gradient.
bool resembles_forward(const Arithmetic& rule, const Tensor& a, const Operand& b) {
  const bool shifts = b.tensor() == nullptr && (rule.op == Binary::Add || rule.op == Binary::Sub);
  return lineage_or_none(b) == Lineage::Activation || (shifts && a.requires_grad()) ||
         (impl(a).storage->rebound_by & bit_of(rule)) != 0;
}

Tensor& assign(const Arithmetic& rule, Tensor& a, const Operand& b) {
  const std::shared_ptr<Storage>& storage = peek(a).storage;  // null while `a` is put off
  const bool seen_by_others = handle_count(a) > 1 || storage.use_count() != 1;
  if (wants_gradient(a) || wants_gradient(b)) {
    if (seen_by_others && storage) storage->rebound_by |= bit_of(rule);
    return a = rule.out_of_place(a, b);
  }
  const bool would_record = std::max(lineage_of(a), lineage_or_none(b)) != Lineage::None;
  if (would_record && (lineage_of(a) > Lineage::Weight || !can_hold_result(a, b)))
    return a = rule.out_of_place(a, b);
  // Nobody can tell this from a write, and it does not wait for `b`.
  if (!seen_by_others && storage->era == Storage::current_era && !a.requires_grad() &&
      b.tensor() != nullptr && deferred::is_pending(*b.tensor()) &&
      b.tensor()->dtype() == a.dtype() && can_hold_result(a, b))
    return a = rule.out_of_place(a, b);
  if (would_record && modes.no_grad_scope != 0 && seen_by_others && resembles_forward(rule, a, b)) {
    warn_once(fmt::format(
        "a {0} b under NoGrad writes to elements that another handle shares, where recording would "
        "have made a new tensor. Say a = a {1} b for a new tensor, or a.{2}(b) for the write",
        rule.compound, rule.compound[0], rule.method));
  }
  in_place(rule.compound, rule, a, b);
  // As when recording, a running total now descends from what was added to it.
  if (!seen_by_others && !a.requires_grad() && lineage_or_none(b) == Lineage::Activation) {
    impl(a).lineage = Lineage::Activation;
    impl(a).scope = modes.no_grad_scope;
  }
  return a;
}

}  // namespace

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

}  // namespace spool
