#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace spool {

/// While it lives, this thread rounds results below about 1e-38 (1e-308 in Float64) to 0. Gradients
/// that fade along a sequence get there, and some x86 CPUs take 100 times as long over them.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
#ifdef __SSE__
  FlushDenormals() { _mm_setcsr(previous_ | _MM_FLUSH_ZERO_ON); }
  ~FlushDenormals() { _mm_setcsr(previous_); }

 private:
  unsigned previous_ = _mm_getcsr();
#else
  FlushDenormals() {}
#endif
};

}  // namespace spool
