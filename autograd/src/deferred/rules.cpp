#include "deferred/rules.hpp"

#include <algorithm>

#include "spool/autograd.hpp"

namespace spool::deferred {
namespace {

using raw::Binary;
using raw::Unary;
using enum Rule::Factor;

constexpr Rule::Share unchanged{Unary::Copy};
constexpr Rule::Share negated{Unary::Neg};

constexpr std::array rules{
    Rule{BinaryOp{add}, Binary::Add, unchanged, unchanged},
    Rule{BinaryOp{mul}, Binary::Mul, {Binary::Mul, Second}, {{Binary::Mul, First}}},
    Rule{UnaryOp{sigmoid}, Unary::Sigmoid, {Binary::SigmoidSlope, Result}},
    Rule{UnaryOp{tanh}, Unary::Tanh, {Binary::TanhSlope, Result}},
    Rule{UnaryOp{relu}, Unary::Relu, {Binary::ReluSlope, Result}},
    Rule{BinaryOp{sub}, Binary::Sub, unchanged, negated},
    Rule{BinaryOp{div}, Binary::Div, {Binary::Div, Second}},
    Rule{UnaryOp{neg}, Unary::Neg, negated},
    Rule{UnaryOp{exp}, Unary::Exp, {Binary::Mul, Result}},
    Rule{UnaryOp{log}, Unary::Log, {Binary::Div, First}},
};

}  // namespace

constinit const Rule copy_rule{UnaryOp{[](const Tensor& x) { return x; }}, Unary::Copy, unchanged};

const Rule* rule_for(std::variant<UnaryOp, BinaryOp> op) {
  const auto found = std::ranges::find(rules, op, &Rule::op);
  return found != rules.end() ? &*found : nullptr;
}

}  // namespace spool::deferred
