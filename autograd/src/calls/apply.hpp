#pragma once

#include "spool/autograd/primitive.hpp"
#include "tape/entry.hpp"

// How spool's own ops are called. They share gradients with the engine, and never write to them.
namespace spool {

using autograd::Forward, autograd::Joining, autograd::Layout, detail::Author;

template <class T>
Tensor apply(const T& op, Inputs inputs) {
  return autograd::apply(Op(op, Author::Spool), inputs);
}

template <class T>
std::vector<Tensor> apply_all(const T& op, Inputs inputs) {
  return autograd::apply_all(Op(op, Author::Spool), inputs);
}

/// Either of those, for any number of results.
void apply_into(const Op& op, Inputs inputs, Op::Results& results);

struct BuiltIn : Primitive {
  BuiltIn(OpName name, Inputs inputs) : Primitive(name, inputs, Author::Spool) {}
};

}  // namespace spool
