// OpenBLAS is loaded at its first use, and not linked. As it loads it maps 128 MB for each CPU, and
// it retries for ever if it cannot: under a memory limit, a program that links it never ends.
#include "kernels/product/openblas.hpp"

#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>

#include "kernels/simd/dispatch.hpp"
#include "runtime/limits.hpp"
#include "spool/autograd/runtime.hpp"

namespace spool::kernels {
namespace {

/// Its smallest build has buffers for this many callers at once.
constexpr int64_t most_callers = 50;

std::atomic<int64_t> callers = 0;
/// Whether this process was forked while a thread was in OpenBLAS, whose locks may then stay held.
bool forked_in_a_call = false;
[[maybe_unused]] const int noted_in_child =
    pthread_atfork(nullptr, nullptr, [] { forked_in_a_call = callers > 0; });

struct Routines {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_dgemm) dgemm;
  bool has_avx2;
  bool has_avx512;

  /// An OpenBLAS that is older than the CPU picks narrower vectors than spool's tile, and is then
  /// the slower. Timing the two instead would make results differ from run to run.
  bool is_as_wide() const {
    return simd_target() == HWY_AVX3 ? has_avx512 : simd_target() != HWY_AVX2 || has_avx2;
  }
};

bool is_among(const char* core, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return strcasecmp(core, name) == 0; });
}

std::optional<Routines> load() {
  void* const library = dlopen("libopenblas.so.0", RTLD_LAZY);
  if (library == nullptr) return std::nullopt;
#define SPOOL_ROUTINE(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
  // The serial build has no locks, and the OpenMP build shares its thread count with the user.
  if (SPOOL_ROUTINE(openblas_get_parallel)() != OPENBLAS_THREAD) return std::nullopt;
  // spool's pool owns the cores: OpenBLAS's threads would spin against it.
  SPOOL_ROUTINE(openblas_set_num_threads)(1);
  const char* const core = SPOOL_ROUTINE(openblas_get_corename)();
  const bool has_avx512 = is_among(core, {"SkylakeX", "Cooperlake", "SapphireRapids"});
  return Routines{SPOOL_ROUTINE(cblas_sgemm), SPOOL_ROUTINE(cblas_dgemm),
                  has_avx512 || is_among(core, {"Haswell", "Zen"}), has_avx512};
#undef SPOOL_ROUTINE
}

template <class T, class Gemm>
void call(Gemm gemm, const Product& p) {
  const auto order = [](const Matrix& m) { return m.transposed ? CblasTrans : CblasNoTrans; };
  const auto size = [](int64_t value) { return static_cast<blasint>(value); };
  const auto stride = [&](int64_t value) { return size(std::max<int64_t>(value, 1)); };
  gemm(CblasRowMajor, order(p.a), order(p.b), size(p.rows), size(p.columns), size(p.depth), T{1},
       p.a.data, stride(p.a.stride), p.b.data, stride(p.b.stride), p.accumulate ? T{1} : T{0},
       p.result, stride(p.stride));
}

}  // namespace

bool multiply_with_openblas(DType dtype, const Product& p) {
  const int64_t largest = std::max({p.rows, p.columns, p.depth, p.a.stride, p.b.stride, p.stride});
  if (largest > std::numeric_limits<blasint>::max() || get_num_threads() > most_callers ||
      forked_in_a_call || memory_limit()) {
    return false;
  }
  const bool has_buffer = ++callers <= most_callers;  // users' own threads count too
  static const std::optional<Routines> routines = load();
  const bool serves = has_buffer && routines && routines->is_as_wide();
  if (serves) {
    dtype == DType::Float32 ? call<float>(routines->sgemm, p) : call<double>(routines->dgemm, p);
  }
  --callers;
  return serves;
}

}  // namespace spool::kernels
