// Passes for the build of OpenBLAS that MOCK_PARALLEL names, and says how it is used.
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
void cblas_sgemm() { end_with("mock: multiplied"); }
void cblas_dgemm() { end_with("mock: multiplied"); }
}
