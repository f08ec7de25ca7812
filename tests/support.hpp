#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <limits>
#include <spool/nn.hpp>
#include <string>

namespace spool::test {

using Ints = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr DType f32 = DType::Float32;
inline constexpr DType f64 = DType::Float64;

/// How closely two ways of computing one thing must agree.
constexpr double tolerance(DType dtype) { return dtype == f64 ? 1e-9 : 1e-4; }

/// "" if the shapes are equal and the elements agree, NaN and infinities included. Else the worst.
std::string difference(const Tensor& actual, const Tensor& expected, double allowed);
inline std::string difference(const Tensor& actual, const Tensor& expected) {
  return difference(actual, expected, tolerance(actual.dtype()));
}

/// "" if `f` throws an Error whose message has `words`. Else what happened.
std::string failure_to_refuse(const std::function<void()>& f, std::string_view words);

/// What `f` warns of, a line for each cause.
std::string warnings_of(const std::function<void()>& f);

Ints ints(const Tensor& x);
Tensor flat(const Tensors& tensors);

/// @name Twins of tests/reference/common.py
/// @{
Tensor wave(const Dims& shape, int64_t key = 0, DType dtype = f64);
Tensor leaf(const Dims& shape, int64_t key = 0, DType dtype = f64);
Tensors fill(nn::Module& module, DType dtype = f64);
Tensor mixture(const Tensors& outputs);
Tensor values_and_gradients(const Tensors& outputs, const Tensors& inputs);
/// @}

/// What PyTorch gave: tests/reference/NAME.safetensors.
TensorDict reference(const std::string& name);

/// A folder that is removed with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;
  int64_t files() const;

 private:
  std::filesystem::path path_;
};

/// Runs `property` on random lists of lengths, with empty sequences among them, and shrinks a list
/// that fails. The property returns "" if it holds. The seed is fixed.
std::string counterexample(const std::function<std::string(const Ints&)>& property, int runs = 15);

/// Runs `f` once on each SIMD target that this CPU has.
void on_every_simd_target(const std::function<void()>& f);

/// Runs `f` with this many threads.
void with_threads(int64_t count, const std::function<void()>& f);

}  // namespace spool::test

#define CHECK_CLOSE(...) CHECK_EQ(spool::test::difference(__VA_ARGS__), "")
#define CHECK_REFUSED(words, ...) \
  CHECK_EQ(spool::test::failure_to_refuse([&] { (void)(__VA_ARGS__); }, words), "")
#define CHECK_WARNS(words, ...) \
  CHECK_NE(spool::test::warnings_of([&] { (void)(__VA_ARGS__); }).find(words), std::string::npos)
/// Ends a test that cannot run here. List it with `spool_skippable_test` in tests/CMakeLists.txt.
#define SKIP(reason)             \
  do {                           \
    MESSAGE("skipped: " reason); \
    return;                      \
  } while (false)

using namespace spool;
using namespace spool::test;
