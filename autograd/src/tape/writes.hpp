#pragma once

#include "tensor/impl.hpp"

namespace spool {

/// Throws unless `op` may write to `target`, and bumps the storage's version. `instead` is what
/// does the same out of place.
void begin_write(const char* op, const Tensor& target, const char* instead);

/// `source`, or a copy of it if writing to `target` could change it.
Tensor apart_from(const Tensor& target, const Tensor& source);

}  // namespace spool
