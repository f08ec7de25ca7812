#include "kernels/product.hpp"

#include <cblas.h>

#include <limits>

#include "kernels/panels.hpp"
#include "kernels/threads.hpp"
#include "spool/autograd/error.hpp"

namespace spool::kernels {
namespace {

blasint narrow(int64_t size) {
  require(size <= std::numeric_limits<blasint>::max(), "matmul: a size of {} is too large for BLAS",
          size);
  return static_cast<blasint>(size);
}

/// OpenBLAS copies both sides and clears the result first. While the right side fits in the second
/// cache, it is a tenth faster to copy only that.
template <class T>
bool suits_panels(const Product& p) {
  return !p.a.transposed && p.depth <= 1024 &&
         p.depth * p.columns * int64_t{sizeof(T)} <= 512 << 10;
}

void gemm(DType dtype, const Product& p) {
  const auto call = [&]<class T>(auto routine, T) {
    if (suits_panels<T>(p)) {
      return Panels<T>({p.b.data, p.b.stride}, p.depth, p.columns, p.b.transposed)
          .multiply({{p.a.data, p.a.stride}, p.rows, {p.result, p.stride}, p.accumulate});
    }
    const auto order = [](const Matrix& m) { return m.transposed ? CblasTrans : CblasNoTrans; };
    const auto stride = [](int64_t value) { return narrow(std::max<int64_t>(value, 1)); };
    routine(CblasRowMajor, order(p.a), order(p.b), narrow(p.rows), narrow(p.columns),
            narrow(p.depth), T{1}, p.a.data, stride(p.a.stride), p.b.data, stride(p.b.stride),
            p.accumulate ? T{1} : T{0}, p.result, stride(p.stride));
  };
  if (dtype == DType::Float32) return call(cblas_sgemm, float{});
  call(cblas_dgemm, double{});
}

}  // namespace

void multiply(DType dtype, const Product& product) {
  // spool's pool owns the cores: OpenBLAS's threads would spin against it.
  [[maybe_unused]] static const bool single_threaded = (openblas_set_num_threads(1), true);
  if (product.rows == 0 || product.columns == 0) return;

  const bool by_rows = product.rows >= product.columns;
  const int64_t multiply_adds = std::min(product.rows, product.columns) * product.depth;
  parallel_for(
      std::max(product.rows, product.columns), multiply_adds / 16, [&](int64_t begin, int64_t end) {
        Product part = product;
        if (by_rows) {
          part.rows = end - begin;
          part.a.data = part.a.data.plus(begin * (part.a.transposed ? 1 : part.a.stride), dtype);
          part.result = part.result.plus(begin * part.stride, dtype);
        } else {
          part.columns = end - begin;
          part.b.data = part.b.data.plus(begin * (part.b.transposed ? part.b.stride : 1), dtype);
          part.result = part.result.plus(begin, dtype);
        }
        gemm(dtype, part);
      });
}

}  // namespace spool::kernels
