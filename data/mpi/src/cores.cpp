#include "cores.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <vector>

#include "parallel/quotas.hpp"

namespace spool::mpi {
namespace {

int64_t share_of_affinity(MPI_Comm machine) {
  // A launcher may bind ranks to cores, to sockets or not at all, so count who may run on each CPU.
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::array<int, CPU_SETSIZE> ranks_on{};
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) ranks_on[cpu] = CPU_ISSET(cpu, &allowed) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, ranks_on.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine);

  double share = 1e-9;  // so that three thirds make one
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) share += 1.0 / ranks_on[cpu];
  }
  return static_cast<int64_t>(share);
}

}  // namespace

int64_t share_of_quotas(MPI_Comm machine, const std::map<int64_t, int64_t>& quotas) {
  // Ranks may be in one container or in one each, so count who is in each group.
  int ranks = 0;
  MPI_Comm_size(machine, &ranks);
  int most = static_cast<int>(quotas.size());
  MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, machine);
  if (most == 0) return INT64_MAX;
  std::vector<int64_t> own;
  for (const auto& [group, cpus] : quotas) own.push_back(group);
  own.resize(most);  // no inode is 0
  std::vector<int64_t> groups(own.size() * ranks);
  MPI_Allgather(own.data(), most, MPI_INT64_T, groups.data(), most, MPI_INT64_T, machine);

  int64_t share = INT64_MAX;
  for (const auto& [group, cpus] : quotas)
    share = std::min<int64_t>(share, cpus / std::ranges::count(groups, group));
  return share;
}

int64_t share_of_cpus() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  const int64_t by_affinity = share_of_affinity(machine);
  const int64_t by_quota = share_of_quotas(machine, cpu_quotas());
  MPI_Comm_free(&machine);
  return std::max<int64_t>(std::min(by_affinity, by_quota), 1);
}

}  // namespace spool::mpi
