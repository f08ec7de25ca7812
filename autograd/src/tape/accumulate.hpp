#pragma once

#include "tape/entry.hpp"

namespace spool {

/// Throws in the name of `op` unless `gradient` fits `input`.
void check_gradient(const char* op, size_t position, const Input& input, const Gradient& gradient);

/// Adds `gradient` into `total`, which is undefined or has `shape`. This is the one place where
/// broadcasting is undone. It is recorded like any op while grad mode is on.
void accumulate(Tensor& total, Gradient gradient, const Dims& shape);

/// Whether no other tensor can see these elements, and each of them exists once.
bool is_exclusive(const Tensor& tensor);

}  // namespace spool
