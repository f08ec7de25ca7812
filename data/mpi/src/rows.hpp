#pragma once

#include "spool/mpi/world.hpp"

namespace spool::mpi {

/// Sums a sparse embedding's gradient over the ranks, sending only the rows that any of them read.
void sum_rows(const World& world, const Tensor& table);

}  // namespace spool::mpi
