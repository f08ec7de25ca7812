#pragma once

#include <atomic>
#include <cstdint>

#include "spool/autograd/tensor.hpp"

namespace spool {

/// A SplitMix64 stream of random bits. Draw `i` depends only on the seed and `i`, so the stream is
/// the same on every platform, and threads may share one.
class Generator {
 public:
  explicit Generator(uint64_t seed = 0) { manual_seed(seed); }
  Generator(const Generator& other) : state_(other.state_.load()) {}
  Generator& operator=(const Generator& other) {
    state_ = other.state_.load();
    return *this;
  }
  ~Generator() = default;

  void manual_seed(uint64_t seed);
  /// 64 random bits.
  uint64_t next();
  /// A uniform integer in `[0, bound)`.
  int64_t below(int64_t bound);
  /// An unrelated stream for each `key`. This one does not advance.
  Generator fork(uint64_t key) const;
  /// Skips `count` draws, and returns the state that they follow from.
  uint64_t reserve(int64_t count);

  TensorDict state_dict() const;
  void load_state_dict(const TensorDict& state);

 private:
  std::atomic<uint64_t> state_;
};

/// The generator that random ops on this thread draw from: the process's, unless a scope replaces
/// it.
Generator& current_generator();

/// Seeds `current_generator()`.
void manual_seed(uint64_t seed);

/// While it lives, random ops on this thread draw from a copy of `generator`.
class GeneratorScope {
 public:
  explicit GeneratorScope(const Generator& generator);
  GeneratorScope(const GeneratorScope&) = delete;
  GeneratorScope& operator=(const GeneratorScope&) = delete;
  ~GeneratorScope();

 private:
  Generator generator_;
  Generator* previous_;
};

/// Uniform in `[0, 1)`.
Tensor rand(const Dims& shape, DType dtype = DType::Float32);
/// Standard normal.
Tensor randn(const Dims& shape, DType dtype = DType::Float32);
inline Tensor rand_like(const Tensor& x) { return rand(x.shape(), x.dtype()); }
inline Tensor randn_like(const Tensor& x) { return randn(x.shape(), x.dtype()); }
/// Uniform Int64 in `[0, high)`.
Tensor randint(int64_t high, const Dims& shape);
/// Uniform Int64 in `[low, high)`.
Tensor randint(int64_t low, int64_t high, const Dims& shape);
/// 0 to `n - 1` in random order.
Tensor randperm(int64_t n);
/// Each element is 0 with probability `p`, and `1 / (1 - p)` otherwise.
Tensor dropout_mask(const Dims& shape, double p, DType dtype = DType::Float32);

}  // namespace spool
