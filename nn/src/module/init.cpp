#include "spool/nn/init.hpp"

#include <cmath>

#include "spool/autograd.hpp"

namespace spool::nn::init {
namespace {

thread_local int skips = 0;

Tensor assign(const Tensor& tensor, const Tensor& values) {
  const NoGrad guard;
  return tensor.copy_(values);
}

struct Fans {
  double in;
  double out;
};

Fans fans_of(const char* op, const Tensor& tensor) {
  require(tensor.dim() >= 2, "{}: expected a weight of 2 dims or more, got shape {}", op,
          tensor.shape());
  const int64_t field = tensor.shape().from(2).product();
  return {static_cast<double>(tensor.size(1) * field), static_cast<double>(tensor.size(0) * field)};
}

double xavier_std(const Tensor& tensor, double gain) {
  const Fans fans = fans_of("xavier", tensor);
  return gain * std::sqrt(2 / (fans.in + fans.out));
}

double kaiming_std(const Tensor& tensor, double a) {
  return std::sqrt(2 / ((1 + a * a) * fans_of("kaiming", tensor).in));
}

Tensor uniform_with_std(const Tensor& tensor, double std) {
  const double bound = std::sqrt(3 * std * std);
  return uniform_(tensor, -bound, bound);
}

}  // namespace

Skip::Skip() { ++skips; }
Skip::~Skip() { --skips; }

Tensor constant_(const Tensor& tensor, Scalar value) {
  return assign(tensor, full({}, value, tensor.dtype()));
}
Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }

Tensor uniform_(const Tensor& tensor, double a, double b) {
  require(a <= b, "uniform_: expected a <= b, got {} and {}", a, b);
  return skips > 0 ? tensor : assign(tensor, rand(tensor.shape(), tensor.dtype()) * (b - a) + a);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  require(std >= 0, "normal_: std must not be negative, got {}", std);
  return skips > 0 ? tensor : assign(tensor, randn(tensor.shape(), tensor.dtype()) * std + mean);
}

Tensor xavier_uniform_(const Tensor& tensor, double gain) {
  return uniform_with_std(tensor, xavier_std(tensor, gain));
}
Tensor xavier_normal_(const Tensor& tensor, double gain) {
  return normal_(tensor, 0, xavier_std(tensor, gain));
}
Tensor kaiming_uniform_(const Tensor& tensor, double a) {
  return uniform_with_std(tensor, kaiming_std(tensor, a));
}
Tensor kaiming_normal_(const Tensor& tensor, double a) {
  return normal_(tensor, 0, kaiming_std(tensor, a));
}

Tensor orthogonal_(const Tensor& tensor, double gain) {
  const auto columns = static_cast<int64_t>(fans_of("orthogonal_", tensor).in);
  const int64_t rows = tensor.size(0);
  const Tensor basis = randn({std::min(rows, columns), std::max(rows, columns)}, DType::Float64);
  for (int64_t i = 0; i < basis.size(0); ++i) {
    const Tensor earlier = slice(basis, 0, 0, i);
    Tensor row = basis[i];
    // Gram-Schmidt. The second pass removes what rounding left of the earlier rows.
    for (int pass = 0; pass < 2; ++pass) row -= matmul(matmul(earlier, row), earlier);
    row /= norm(row);
  }
  return assign(tensor, reshape(gain * (rows <= columns ? basis : basis.t()), tensor.shape()));
}

}  // namespace spool::nn::init
