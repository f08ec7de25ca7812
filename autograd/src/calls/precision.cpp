#include "calls/scheduler.hpp"
#include "kernels/product/bfloat16.hpp"

namespace spool {

void set_float32_matmul_precision(Precision precision) {
  // Products that were put off get the precision that they were called under.
  for (Scheduler* at = Scheduler::innermost; at != nullptr && precision != kernels::precision;
       at = at->outer)
    at->flush("set_float32_matmul_precision");
  kernels::precision = precision;
}

Precision get_float32_matmul_precision() { return kernels::precision; }

}  // namespace spool
