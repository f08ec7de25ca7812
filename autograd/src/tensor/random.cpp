#include "tensor/random.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/elementwise/random.hpp"
#include "spool/autograd/creation.hpp"
#include "spool/autograd/state.hpp"
#include "tensor/impl.hpp"

namespace spool {
namespace {

Tensor empty_floats(const char* op, const Dims& shape, DType dtype) {
  require(is_floating(dtype), "{}: expected Float32 or Float64, got {}; randint draws integers", op,
          dtype);
  return empty(shape, dtype);
}

/// A generator's next draws. The first `count` are reserved at once, so all of those must be taken.
class Draws {
 public:
  Draws(Generator& generator, int64_t count)
      : generator_(generator), state_(generator.reserve(count)), count_(count) {}

  uint64_t below(uint64_t bound) {
    // The lowest 2^64 mod bound values are redrawn, so that every remainder is equally likely.
    uint64_t bits = next();
    while (bits < bound && bits < -bound % bound) bits = next();
    return bits % bound;
  }

 private:
  uint64_t next() {
    return taken_ < count_ ? kernels::random_bits(state_, taken_++) : generator_.next();
  }

  Generator& generator_;
  uint64_t state_;
  int64_t count_;
  int64_t taken_ = 0;
};

}  // namespace

// Mixed, so that neighbouring seeds give unrelated streams.
void Generator::manual_seed(uint64_t seed) { state_ = kernels::random_bits(seed, 0); }

DrawLog* DrawLog::enter() { return std::exchange(draw_log, this); }

DrawLog::~DrawLog() { draw_log = outer_; }

uint64_t DrawLog::reserve(const std::function<uint64_t()>& advance) {
  if (replayed_) return *replayed_ < states.size() ? states[(*replayed_)++] : advance();
  return states.emplace_back(outer_ != nullptr ? outer_->reserve(advance) : advance());
}

uint64_t Generator::reserve(int64_t count) {
  const auto advance = [&] {
    return state_.fetch_add(static_cast<uint64_t>(count) * kernels::random_stride);
  };
  return draw_log != nullptr ? draw_log->reserve(advance) : advance();
}

uint64_t Generator::next() { return kernels::random_bits(reserve(1), 0); }

int64_t Generator::below(int64_t bound) {
  require(bound > 0, "Generator::below: expected a positive bound, got {}", bound);
  return static_cast<int64_t>(Draws(*this, 1).below(static_cast<uint64_t>(bound)));
}

Generator Generator::fork(uint64_t key) const {
  return Generator(kernels::random_bits(~state_.load(), key));
}

TensorDict Generator::state_dict() const {
  return {{"state", tensor(std::bit_cast<int64_t>(state_.load()))}};
}

void Generator::load_state_dict(const TensorDict& state) {
  check_state_dict("generator", state_dict(), state);
  state_ = std::bit_cast<uint64_t>(state.at("state").item<int64_t>());
}

Generator& current_generator() {
  static Generator process_generator;
  return scoped_generator != nullptr ? *scoped_generator : process_generator;
}

void manual_seed(uint64_t seed) { current_generator().manual_seed(seed); }

GeneratorScope::GeneratorScope(const Generator& generator)
    : generator_(generator), previous_(std::exchange(scoped_generator, &generator_)) {}

GeneratorScope::~GeneratorScope() { scoped_generator = previous_; }

Tensor rand(const Dims& shape, DType dtype) {
  Tensor result = empty_floats("rand", shape, dtype);
  kernels::fill_uniform(dtype, current_generator().reserve(result.numel()), out(result),
                        result.numel());
  return result;
}

Tensor randn(const Dims& shape, DType dtype) {
  Tensor result = empty_floats("randn", shape, dtype);
  kernels::fill_normal(dtype, current_generator().reserve(2 * result.numel()), out(result),
                       result.numel());
  return result;
}

Tensor dropout_mask(const Dims& shape, double p, DType dtype) {
  require(p >= 0 && p <= 1, "dropout: p must be from 0 to 1, got {}", p);
  Tensor result = empty_floats("dropout", shape, dtype);
  kernels::fill_dropout_mask(dtype, current_generator().reserve(result.numel()), p, out(result),
                             result.numel());
  return result;
}

Tensor randint(int64_t high, const Dims& shape) { return randint(0, high, shape); }

Tensor randint(int64_t low, int64_t high, const Dims& shape) {
  require(low < high, "randint: expected low < high, got {} and {}", low, high);
  Tensor result = empty(shape, DType::Int64);
  const auto first = static_cast<uint64_t>(low);
  Draws draws(current_generator(), result.numel());
  std::generate_n<int64_t*>(out(result), result.numel(), [&] {
    return static_cast<int64_t>(first + draws.below(static_cast<uint64_t>(high) - first));
  });
  return result;
}

Tensor randperm(int64_t n) {
  Tensor result = empty({n}, DType::Int64);
  int64_t* order = out(result);
  std::iota(order, order + n, 0);
  // Not std::shuffle, whose draws differ between standard libraries.
  Draws draws(current_generator(), std::max<int64_t>(n - 1, 0));
  for (int64_t i = n - 1; i > 0; --i) std::swap(order[i], order[draws.below(i + 1)]);
  return result;
}

}  // namespace spool
