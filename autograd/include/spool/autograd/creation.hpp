#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

/// A tensor whose elements are not set. Fill it with `write`.
Tensor empty(const Dims& shape, DType dtype = DType::Float32);
Tensor zeros(const Dims& shape, DType dtype = DType::Float32);
Tensor ones(const Dims& shape, DType dtype = DType::Float32);
/// Without a dtype the value decides: Bool, Int64 or Float32.
Tensor full(const Dims& shape, Scalar value, std::optional<DType> dtype = {});
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor full_like(const Tensor& x, Scalar value);
/// The `[n, n]` identity matrix.
Tensor eye(int64_t n, DType dtype = DType::Float32);

/// 0, 1, … up to but not including `stop`. Int64 if every argument is an integer, else Float32.
Tensor arange(Scalar stop, std::optional<DType> dtype = {});
Tensor arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = {});

/// `steps` evenly spaced values, from `start` to `end` and including both.
Tensor linspace(double start, double end, int64_t steps, DType dtype = DType::Float32);

/// A number, or a brace list of them nested to any depth.
class Literal {
 public:
  template <Number T>
  Literal(T value) : values_{Scalar(value)} {}
  Literal(Scalar value) : values_{value} {}
  Literal(std::initializer_list<Literal> rows);

 private:
  friend Tensor tensor(const Literal& literal, std::optional<DType> dtype);

  Dims shape_;
  std::vector<Scalar> values_;
};

/// `tensor({1.0, 2.0})` is Float32, `tensor({{1, 2}, {3, 4}})` Int64 and `tensor({true})` Bool.
Tensor tensor(const Literal& literal, std::optional<DType> dtype = {});

/// A copy of the row-major elements at `data`, which keeps their type. Any integer type gives
/// Int64.
template <Number T>
Tensor from_blob(const T* data, const Dims& shape) {
  using Stored = detail::Stored<T>;
  Tensor result = empty(shape, dtype_of<T>());
  result.write<Stored>([&](std::span<Stored> out) { std::copy_n(data, out.size(), out.begin()); });
  return result;
}

/// The same from a vector, whose length is checked.
template <Number T>
Tensor tensor(const std::vector<T>& values, const Dims& shape) {
  require(shape.product() == std::ssize(values), "tensor: {} values do not fill shape {}",
          values.size(), shape);
  using Stored = detail::Stored<T>;
  Tensor result = empty(shape, dtype_of<T>());
  result.write<Stored>(
      [&](std::span<Stored> out) { std::copy(values.begin(), values.end(), out.begin()); });
  return result;
}

/// A 1-dim copy of `values`.
template <Number T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, {std::ssize(values)});
}

}  // namespace spool
