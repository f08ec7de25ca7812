#include "spool/autograd/creation.hpp"

#include <cmath>

#include "runtime/threads.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

/// A new tensor whose element `i` is `element(i)`.
template <class F>
Tensor generate(const Dims& shape, DType dtype, const F& element) {
  Tensor result = empty(shape, dtype);
  with_element_type(dtype, [&]<class T>(T) {
    T* values = out(result);
    for (int64_t i = 0, count = result.numel(); i < count; ++i)
      values[i] = Scalar(element(i)).to<T>();
  });
  return result;
}

}  // namespace

Tensor empty(const Dims& shape, DType dtype) {
  return Tensor(make_recycled<TensorImpl>(shape, dtype));
}

Tensor full(const Dims& shape, Scalar value, std::optional<DType> dtype) {
  Tensor result = empty(shape, dtype.value_or(value.default_dtype()));
  with_element_type(result.dtype(), [&]<class T>(T) {
    const T element = value.to<T>();
    const int64_t count = result.numel();
    if (std::floating_point<T> && count > 1)
      return kernels::unary(raw::Function::clone, dtype_of<T>(), {{&element}, true},
                            {out(result), 1, count, count});
    std::fill_n<T*>(out(result), count, element);
  });
  return result;
}

Tensor zeros(const Dims& shape, DType dtype) {
  Tensor result = empty(shape, dtype);
  std::byte* const data = impl(result).data;
  parallel_for(result.numel(), 1, [&](int64_t begin, int64_t end) {
    std::fill(data + begin * element_size(dtype), data + end * element_size(dtype), std::byte{0});
  });
  return result;
}

Tensor ones(const Dims& shape, DType dtype) { return full(shape, 1, dtype); }
Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.dtype()); }
Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.dtype()); }
Tensor full_like(const Tensor& x, Scalar value) { return full(x.shape(), value, x.dtype()); }

Tensor linspace(double start, double end, int64_t steps, DType dtype) {
  require(steps >= 0, "linspace: steps must not be negative, got {}", steps);
  const double step = (end - start) / static_cast<double>(std::max<int64_t>(steps - 1, 1));
  return generate({steps}, dtype, [&](int64_t i) {  // from both ends, so that each is exact
    return 2 * i < steps ? start + step * static_cast<double>(i)
                         : end - step * static_cast<double>(steps - 1 - i);
  });
}

Tensor eye(int64_t n, DType dtype) {
  Tensor result = zeros({n, n}, dtype);
  raw::copy(ones({}, dtype), raw::view(result, {{n}, {n + 1}}));
  return result;
}

Tensor arange(Scalar stop, std::optional<DType> dtype) { return arange(0, stop, 1, dtype); }

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype) {
  const DType kind =
      std::max({DType::Int64, start.default_dtype(), stop.default_dtype(), step.default_dtype()});
  const auto count_in = [&]<class T>(T) {
    const T first = start.to<T>();
    const T stride = step.to<T>();
    const auto span = static_cast<long double>(stop.to<T>()) - static_cast<long double>(first);
    const double count = std::ceil(static_cast<double>(span) / static_cast<double>(stride));
    require(stride != 0 && span / stride >= 0 && count < 0x1p56,
            "arange: a step of {} does not lead from {} to {}", stride, first, stop.to<T>());
    return generate({static_cast<int64_t>(count)}, dtype.value_or(kind),
                    [=](int64_t i) { return first + static_cast<T>(i) * stride; });
  };
  return is_floating(kind) ? count_in(double{}) : count_in(int64_t{});
}

Literal::Literal(std::initializer_list<Literal> rows) : shape_{std::ssize(rows)} {
  if (rows.size() == 0) return;
  const Dims row_shape = rows.begin()->shape_;
  for (const Literal& row : rows) {
    require(row.shape_ == row_shape,
            "tensor: rows have shapes {} and {}; nn::pad_sequence joins rows of unequal length",
            row_shape, row.shape_);
    values_.insert(values_.end(), row.values_.begin(), row.values_.end());
  }
  shape_ = shape_.followed_by(row_shape);
}

Tensor tensor(const Literal& literal, std::optional<DType> dtype) {
  DType widest = literal.values_.empty() ? DType::Float32 : DType::Bool;
  for (const Scalar& value : literal.values_) widest = std::max(widest, value.default_dtype());
  return generate(literal.shape_, dtype.value_or(widest),
                  [&](int64_t i) { return literal.values_[i]; });
}

}  // namespace spool
