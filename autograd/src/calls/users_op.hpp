#pragma once

#include "tape/entry.hpp"
#include "tensor/modes.hpp"

namespace spool {

using detail::UsersOp;

/// Watches one call of a user's op, or of its derivative, for what would lose a gradient.
struct detail::UsersOp {
  UsersOp(const char* op_name, Inputs op_inputs);

  /// Throws if one of these needs a gradient that this op will not give it.
  void check_operands(Inputs operands) const;
  /// The same for a read of a tensor's elements.
  void check_read(const Tensor& tensor) const;
  /// Whether this is a float, and not one of the inputs.
  bool is_intermediate(const Tensor& tensor) const;
  /// Marks what an op inside the forward pass gave, in case the derivative captures it.
  void note_made(std::span<const Tensor> results) const;
  void check_output(const Tensor& output) const;
  /// Throws, unless an exception is what kept the op from being recorded.
  void refuse_unrecorded() const;

  const char* name;
  /// In the order of their addresses.
  std::vector<Tensor> inputs;
  uint64_t start = next_position();
  int exceptions = std::uncaught_exceptions();
  bool in_derivative = false;
};

/// A user's op, with a derivative that is watched, on gradients that are its own to write to.
Op guarded(const Op& op);

/// Throws unless a user's compute rule gave what the shape rule says, and lays that out as
/// promised.
void require_promised_results(const Op& op, Inputs inputs, std::span<Tensor> results);

/// While it lives, a user's code may write to these gradients through any handle. Nothing else
/// sees their elements.
class LentGradients {
 public:
  explicit LentGradients(std::span<Tensor> gradients);
  LentGradients(const LentGradients&) = delete;
  ~LentGradients();

 private:
  std::vector<Tensor> lent_;
};

/// Copies a gradient that a user's code gave, if that code could still write to it.
void take_back(Tensor& gradient);

}  // namespace spool
