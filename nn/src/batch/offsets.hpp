#pragma once

#include "spool/nn/carried.hpp"

namespace spool::nn {

/// An offset for each of `sequences`. Throws in the name of `op` if there is another number.
std::vector<int64_t> steps_of(const char* op, const Offsets& offsets, int64_t sequences);

/// Where the sequences stand after `chunk`, which starts at `steps`.
Offsets advanced(std::vector<int64_t> steps, const PackedSequence& chunk);

/// Throws in the name of `op` unless a state holds as many sequences as a chunk.
void require_state_of(const char* op, int64_t held, int64_t sequences);

/// Throws unless each index names one of `sequences`.
void require_selectable(const std::vector<int64_t>& indices, int64_t sequences);

}  // namespace spool::nn
