#pragma once

#include <cstdint>

namespace spool {

/// Sets how many threads kernels use, for the whole process: 1 to 1024. The default is one for
/// each CPU that the process may run on. One seed and thread count always give one result.
void set_num_threads(int64_t count);
int64_t get_num_threads();

/// The bytes that live tensors hold.
int64_t memory_in_use();

}  // namespace spool
