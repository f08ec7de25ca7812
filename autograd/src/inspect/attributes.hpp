#pragma once

#include "tape/entry.hpp"

namespace spool {

/// The op's settings, such as "dim=1, start=2".
std::string attributes_of(const Entry& entry);

/// The elements of a small constant input, such as "2" or "[0, 1]"; or "" if they were not kept.
std::string constant_of(const Entry& entry, size_t input);

}  // namespace spool
