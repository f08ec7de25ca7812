#pragma once

#include "fused/frozen.hpp"
#include "kernels/product/frozen.hpp"
#include "tensor/impl.hpp"

namespace spool {

/// A frozen matrix's elements. An entry on the tape shares them, so they never change.
struct FrozenElements : kernels::Frozen {
  std::unique_ptr<Storage> storage{};
};

std::shared_ptr<const FrozenElements> elements_of_frozen(const Tensor& matrix);
std::shared_ptr<const Addend> addend_of(const Tensor& matrix);

}  // namespace spool
