#pragma once

#include <cblas.h>

#include "timing.hpp"

namespace bench {

/// One thread's seconds for each operation of a large product.
inline double sgemm_seconds_per_flop() {
  constexpr int n = 768;
  static const std::vector<float> a(size_t{n} * n, 0.5F);
  static std::vector<float> c(a.size());
  openblas_set_num_threads(1);
  const auto product = [] {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a.data(), n, a.data(), n, 0,
                c.data(), n);
  };
  return std::min(seconds(product), seconds(product)) / (2.0 * n * n * n);
}

}  // namespace bench
