#pragma once

#include "attention/arguments.hpp"

namespace spool::nn {

/// `past`, or nothing if it is null, and then a chunk's `[tokens, heads, features]` keys and
/// values. It leaves out the past tokens that `window` hides from all later queries.
std::shared_ptr<const CachedRows> appended(const char* op, const CachedRows* past,
                                           const SequenceRows& chunk, const Tensor& keys,
                                           const Tensor& values,
                                           std::optional<int64_t> window = {});

/// Where the next tokens stand. Null gives the start.
Offsets offsets_after(const CachedRows* past);

}  // namespace spool::nn
