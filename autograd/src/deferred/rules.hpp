#pragma once

#include <optional>
#include <variant>

#include "deferred/defer.hpp"

namespace spool::deferred {

using Kernel = std::variant<raw::Unary, raw::Binary>;

/// An elementwise op whose value and derivatives are each one kernel, so that it needs no tensors.
struct Rule {
  enum class Factor : uint8_t { None, First, Second, Result };
  /// An operand's share of the gradient is `kernel(gradient, factor)`.
  struct Share {
    Kernel kernel;
    Factor factor = Factor::None;
  };

  std::variant<UnaryOp, BinaryOp> op;
  Kernel kernel;
  Share first;
  std::optional<Share> second{};
};

extern const Rule copy_rule;

/// Null if the op has none.
const Rule* rule_for(std::variant<UnaryOp, BinaryOp> op);

inline void apply(const Kernel& kernel, DType dtype, const kernels::Run& a, const kernels::Run& b,
                  const kernels::Destination& to) {
  if (const auto* binary = std::get_if<raw::Binary>(&kernel))
    return kernels::binary(*binary, dtype, a, b, to);
  kernels::unary(std::get<raw::Unary>(kernel), dtype, a, to);
}

}  // namespace spool::deferred
