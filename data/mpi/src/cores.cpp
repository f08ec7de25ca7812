#include "cores.hpp"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>

namespace spool::mpi {

int64_t share_of_cpus() {
  // A launcher may bind ranks to cores, to sockets or not at all, so count who may run on each CPU.
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::array<int, CPU_SETSIZE> ranks_on{};
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) ranks_on[cpu] = CPU_ISSET(cpu, &allowed) ? 1 : 0;

  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Allreduce(MPI_IN_PLACE, ranks_on.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
  MPI_Comm_free(&machine);

  double share = 1e-9;  // so that three thirds make one
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) share += 1.0 / ranks_on[cpu];
  }
  return std::max<int64_t>(static_cast<int64_t>(share), 1);
}

}  // namespace spool::mpi
