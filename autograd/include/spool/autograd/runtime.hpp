#pragma once

#include <cstdint>

namespace spool {

/// Sets how many threads kernels use, for the whole process: 1 to 1024. The default is one for
/// each CPU that the process may run on. One seed and thread count always give one result.
void set_num_threads(int64_t count);
int64_t get_num_threads();

enum class Precision : uint8_t { Highest, High, Medium };

/// Under `Medium`, Float32 products round their operands to bfloat16 and sum in Float32, where the
/// CPU has `avx512_bf16` or `amx_bf16` and the product is large enough to gain. Under `High`, each
/// operand is split into two bfloat16s, and only with `amx_bf16`. Tensors stay Float32. It holds
/// for the whole process, backward passes included, and the default is `Highest`.
void set_float32_matmul_precision(Precision precision);
Precision get_float32_matmul_precision();

/// The bytes that live tensors hold.
int64_t memory_in_use();

}  // namespace spool
