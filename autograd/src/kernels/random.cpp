#include "kernels/random.hpp"

#include <cmath>
#include <numbers>

#include "kernels/threads.hpp"

namespace spool::kernels {
namespace {

/// `y[i] = draw(T{}, i)`.
template <class Draw>
void fill(DType dtype, Out y, int64_t count, const Draw& draw) {
  const auto fill_as = [&]<class T>(T* out) {
    parallel_for(count, 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        out[i] = static_cast<T>(draw(T{}, static_cast<uint64_t>(i)));
    });
  };
  if (dtype == DType::Float32) return fill_as(static_cast<float*>(y));
  fill_as(static_cast<double*>(y));
}

}  // namespace

void fill_uniform(DType dtype, uint64_t state, Out y, int64_t count) {
  fill(dtype, y, count,
       [=]<class T>(T, uint64_t i) { return unit_interval<T>(random_bits(state, i)); });
}

void fill_normal(DType dtype, uint64_t state, Out y, int64_t count) {
  fill(dtype, y, count, [=](auto, uint64_t i) {  // Box and Muller's transform
    const double radius =
        std::sqrt(-2 * std::log(1 - unit_interval<double>(random_bits(state, 2 * i))));
    return radius *
           std::cos(2 * std::numbers::pi * unit_interval<double>(random_bits(state, 2 * i + 1)));
  });
}

void fill_dropout_mask(DType dtype, uint64_t state, double p, Out y, int64_t count) {
  const double scale = p < 1 ? 1 / (1 - p) : 0;
  fill(dtype, y, count, [=](auto, uint64_t i) {
    return scale * static_cast<int>(unit_interval<double>(random_bits(state, i)) >=
                                    p);  // no branch to mispredict
  });
}

}  // namespace spool::kernels
