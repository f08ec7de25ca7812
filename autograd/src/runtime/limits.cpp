#include "runtime/limits.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "parallel/quotas.hpp"

namespace spool {
namespace {

int64_t cpus_in_affinity_mask() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return std::max(1U, std::thread::hardware_concurrency());
}

/// A group with no quota has "max" (cgroup v2) or -1 (v1) in its place.
std::optional<int64_t> quota_of_group(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace

std::optional<size_t> memory_limit() {
  rlimit mapped{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &mapped);
  getrlimit(RLIMIT_DATA, &data);
  const rlim_t bytes = std::min(mapped.rlim_cur, data.rlim_cur);
  if (bytes == RLIM_INFINITY) return std::nullopt;
  return bytes;
}

std::map<int64_t, int64_t> cpu_quotas(const std::string& root) {
  std::map<int64_t, int64_t> quotas;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "id:controllers:/group", where v2 names no controllers.
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    const bool v2 = controllers.empty();
    if (!v2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Up to the mount itself, which is where a container sees its own group.
    for (size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
      group.resize(end);
      const std::optional<int64_t> quota = quota_of_group(mount + group);
      struct stat folder{};
      if (quota && stat((mount + group).c_str(), &folder) == 0)
        quotas[static_cast<int64_t>(folder.st_ino)] = *quota;
    }
  }
  return quotas;
}

std::optional<int64_t> cpu_quota(const std::string& root) {
  std::optional<int64_t> tightest;
  for (const auto& [group, cpus] : cpu_quotas(root))
    tightest = std::min(cpus, tightest.value_or(cpus));
  return tightest;
}

int64_t default_threads() {
  if (const char* const setting = std::getenv("OMP_NUM_THREADS")) {
    const int64_t outermost = std::strtoll(setting, nullptr, 10);  // it may be a list, as in "4,2"
    if (outermost > 0) return outermost;
  }
  const int64_t cpus = cpus_in_affinity_mask();
  return std::min(cpus, cpu_quota().value_or(cpus));
}

}  // namespace spool
