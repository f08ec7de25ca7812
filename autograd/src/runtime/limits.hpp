#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

// How much of the machine this process may use.
namespace spool {

/// The bytes that `ulimit -v` and `ulimit -d` allow now.
std::optional<size_t> memory_limit();

/// The tightest of `cpu_quotas(root)`.
std::optional<int64_t> cpu_quota(const std::string& root = "");

/// `OMP_NUM_THREADS` if it is a positive number. Else the CPUs that affinity and the quota allow.
int64_t default_threads();

}  // namespace spool
