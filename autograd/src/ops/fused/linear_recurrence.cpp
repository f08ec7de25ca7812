#include "kernels/sequence/linear_recurrence.hpp"

#include <algorithm>
#include <numeric>

#include "fused/linear_recurrence.hpp"
#include "fused/scan.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

void check_recurrence(const Tensor& a, const Tensor& b, const Tensor& initial,
                      const std::vector<int64_t>& batch_sizes) {
  const char* const op = "linear_recurrence";
  require_one_float_dtype(op, std::array{a, b, initial});
  require(
      std::is_sorted(batch_sizes.rbegin(), batch_sizes.rend()) &&
          (batch_sizes.empty() || (batch_sizes.back() > 0 && batch_sizes[0] <= initial.size(0))),
      "{}: batch sizes must be positive, and neither grow nor exceed the state's rows", op);
  const Dims shape = initial.shape().with(0, std::reduce(batch_sizes.begin(), batch_sizes.end()));
  require_shape(op, "a", a, shape);
  require_shape(op, "b", b, shape);
}

kernels::LinearRecurrence recurrence_of(const Tensor& a, const Tensor& initial,
                                        const std::vector<int64_t>& batch_sizes) {
  return {batch_sizes, a.size(0), a.shape().from(1).product(), in(a), in(initial)};
}

Gradients differentiate_recurrence(const std::vector<int64_t>& batch_sizes, const Backward& b) {
  if (is_grad_enabled()) {
    return b.through([&](const std::vector<Tensor>& t) {
      return std::vector{composed::linear_recurrence_rows(t[0], t[1], t[2], batch_sizes)};
    });
  }
  const Tensor dh = b.grad().contiguous();
  const Tensor da = empty(dh.shape(), dh.dtype());
  const Tensor db = empty(dh.shape(), dh.dtype());
  const Tensor d_initial = zeros(b.shape(2), dh.dtype());
  kernels::linear_recurrence_backward(dh.dtype(),
                                      recurrence_of(b.saved(0), b.saved(2), batch_sizes),
                                      in(b.saved(3)), in(dh), out(da), out(db), out(d_initial));
  return {da, db, d_initial};
}

/// Calls do not join: there are no weights to share, and packing would cost as much as the op.
struct LinearRecurrence {
  static constexpr auto name = "linear_recurrence";
  std::vector<int64_t> batch_sizes;

  Layout shape(Inputs x) const { return like(x[1]); }
  Tensor compute(Forward& f) const {
    Tensor h = f.empty();
    kernels::linear_recurrence(h.dtype(), recurrence_of(f[0], f[2], batch_sizes), in(f[1]), out(h));
    for (const Tensor& input : f.inputs()) f.save(input);
    f.save(h);
    return h;
  }
  Gradients derivative(const Backward& b) const { return differentiate_recurrence(batch_sizes, b); }
  void settings(autograd::Settings& list) const { list.add("batch_sizes", batch_sizes); }
};

}  // namespace

Tensor composed::linear_recurrence_rows(const Tensor& a, const Tensor& b, const Tensor& initial,
                                        const std::vector<int64_t>& batch_sizes) {
  check_recurrence(a, b, initial, batch_sizes);
  const auto step = [](const std::vector<Tensor>& x, const std::vector<Tensor>& state) {
    const Tensor h = x[0] * state[0] + x[1];
    return Scanned{{h}, {h}};
  };
  return scan_rows({a, b}, batch_sizes, {initial}, false, step).outputs[0];
}

Tensor linear_recurrence_rows(const Tensor& a, const Tensor& b, const Tensor& initial,
                              const std::vector<int64_t>& batch_sizes) {
  check_recurrence(a, b, initial, batch_sizes);
  return apply(LinearRecurrence{batch_sizes}, {dense(a), dense(b), dense(initial)});
}

}  // namespace spool
