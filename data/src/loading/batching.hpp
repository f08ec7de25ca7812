#pragma once

#include <algorithm>

#include "spool/data/samplers.hpp"

namespace spool::data {

/// Runs of `size`; the last may be shorter.
inline std::vector<Indices> in_batches(const Indices& indices, int64_t size) {
  std::vector<Indices> batches;
  for (auto next = indices.begin(); next != indices.end(); next += std::ssize(batches.back()))
    batches.emplace_back(next, next + std::min<int64_t>(size, indices.end() - next));
  return batches;
}

}  // namespace spool::data
