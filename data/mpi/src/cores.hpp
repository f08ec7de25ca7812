#pragma once

#include <cstdint>

namespace spool::mpi {

/// How many threads this rank can run without taking a CPU from another. Collective.
int64_t share_of_cpus();

}  // namespace spool::mpi
