#pragma once

#include <mpi.h>

#include <cstdint>
#include <map>

namespace spool::mpi {

/// How many threads this rank can run without taking a CPU, or a part of a quota, from another.
/// Collective.
int64_t share_of_cpus();

/// The least of these quotas, once each is divided among the ranks on `machine` that are under it.
/// Collective.
int64_t share_of_quotas(MPI_Comm machine, const std::map<int64_t, int64_t>& quotas);

}  // namespace spool::mpi
