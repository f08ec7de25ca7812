#include "kernels/simd/dispatch.hpp"

namespace spool::kernels {

std::vector<int64_t> simd_targets() {
  std::vector<int64_t> targets;
  // Highway gives better targets lower bits.
  for (int64_t rest = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET; rest != 0;
       rest &= rest - 1) {
    targets.push_back(rest & -rest);
  }
  return targets;
}

}  // namespace spool::kernels
