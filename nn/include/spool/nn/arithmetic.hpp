#pragma once

#include "spool/autograd/ops/arithmetic.hpp"
#include "spool/nn/lift.hpp"

/// @file
/// Arithmetic on batches, token by token. Beside a batch may stand another of equal lengths, as in
/// a residual connection; a tensor that broadcasts against one token; or a number. The result has
/// the kind and layout of the first batch, and 0 in its padding.

namespace spool::nn {
namespace detail {

using Arithmetic = Tensor (*)(const Operand&, const Operand&);

/// `other` as it lines up with the tokens of `batch`. Throws if it does not.
Tensor beside(const char* op, const PackedSequence& batch, const PackedSequence& other);
const Operand& beside(const char* op, const PackedSequence& batch, const Operand& other);

template <class A, class B>
concept BatchAndOperand = (Batch<A> && (Batch<B> || std::convertible_to<const B&, Operand>)) ||
                          (Batch<B> && std::convertible_to<const A&, Operand>);

template <class A, class B>
auto combine(const char* name, Arithmetic op, const A& a, const B& b) {
  if constexpr (!Batch<A>) {
    return map_sequences(
        b, [&](const PackedSequence& x) { return x.with_data(op(beside(name, x, a), x.data())); });
  } else if constexpr (!Batch<B>) {
    return map_sequences(
        a, [&](const PackedSequence& x) { return x.with_data(op(x.data(), beside(name, x, b))); });
  } else {
    return map_sequences(a, [&](const PackedSequence& x) {
      return x.with_data(op(x.data(), beside(name, x, to_packed(b))));
    });
  }
}

}  // namespace detail

template <class A, class B>
  requires detail::BatchAndOperand<A, B>
auto operator+(const A& a, const B& b) {
  return detail::combine("+", spool::add, a, b);
}

template <class A, class B>
  requires detail::BatchAndOperand<A, B>
auto operator-(const A& a, const B& b) {
  return detail::combine("-", spool::sub, a, b);
}

template <class A, class B>
  requires detail::BatchAndOperand<A, B>
auto operator*(const A& a, const B& b) {
  return detail::combine("*", spool::mul, a, b);
}

template <class A, class B>
  requires detail::BatchAndOperand<A, B>
auto operator/(const A& a, const B& b) {
  return detail::combine("/", spool::div, a, b);
}

template <Batch X>
X operator-(const X& batch) {
  return map_tokens(batch, spool::neg);
}

}  // namespace spool::nn
