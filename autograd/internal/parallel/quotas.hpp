#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace spool {

/// The CPU quotas of this process's control group and those above it, in CPUs, rounded up. Each is
/// under its group's inode, which is the same in every container of a machine. `/proc` and `/sys`
/// are looked for under `root`.
std::map<int64_t, int64_t> cpu_quotas(const std::string& root = "");

}  // namespace spool
