// Passes for the build of OpenBLAS that MOCK_PARALLEL names, and says how it is used.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace {

[[maybe_unused]] const int announced = std::puts("mock: loaded");

[[noreturn]] void end_with(const char* message) {
  std::puts(message);
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace

extern "C" {
int openblas_get_parallel() {
  const char* const build = std::getenv("MOCK_PARALLEL");
  return build == nullptr ? 0 : build[0] - '0';
}
const char* openblas_get_corename() {
  const char* const core = std::getenv("MOCK_CORE");
  return core == nullptr ? "SkylakeX" : core;
}
void openblas_set_num_threads(int count) { std::printf("mock: set to %d threads\n", count); }
/// With MOCK_BUFFERS it serves that many callers at once, slowly, and takes both sides to be ones.
void cblas_sgemm(int, int, int, int rows, int columns, int depth, float, const float*, int,
                 const float*, int, float, float* result, int stride) {
  const char* const buffers = std::getenv("MOCK_BUFFERS");
  if (buffers == nullptr) end_with("mock: multiplied");
  static std::atomic<int> callers = 0;
  if (++callers > std::atoi(buffers)) end_with("mock: out of buffers");
  sleep(1);
  for (int row = 0; row < rows; ++row, result += stride)
    std::fill_n(result, columns, static_cast<float>(depth));
  --callers;
}
void cblas_dgemm() { end_with("mock: multiplied"); }
}
