#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

/// A parameter that takes a tensor or a number. It borrows the tensor, so it is not for keeping.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar number) : number_(number) {}
  template <Number T>
  Operand(T number) : number_(number) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  Scalar number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_;
};

}  // namespace spool
