// Tensor's op methods: the two copying primitives, and shorthands for free functions.
#include "ops/elementwise.hpp"

namespace spool {
namespace {

struct Convert {
  static constexpr auto name = "to";
  DType from;
  DType to;
  bool operator==(const Convert&) const = default;

  Layout shape(Inputs x) const { return {x[0].shape(), to}; }
  Tensor compute(Forward& f) const { return raw::convert(f[0], to); }
  Gradients derivative(const Backward& b) const { return {b.grad().to(from)}; }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = x[0].shape().size()};
  }
  void settings(autograd::Settings& list) const { list.add_word("dtype", to_string(to).data()); }
};

}  // namespace

Tensor Tensor::to(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  return apply(Convert{this->dtype(), dtype}, {is_floating(dtype) ? *this : detach()});
}

Tensor Tensor::clone() const { return elementwise(Function::clone, {*this}); }

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }

Tensor Tensor::view(const Dims& shape) const {
  Tensor result = reshape(shape);
  require(raw::reshaped(peek(*this), result.shape()).has_value(),
          "view: the strides of this {} tensor allow no view as {}; use reshape", peek(*this).shape,
          shape);
  return result;
}

Tensor Tensor::t() const {
  require(dim() <= 2, "t: expected at most 2 dims, got shape {}; use transpose", peek(*this).shape);
  return transpose(0, -1);
}

Tensor Tensor::operator[](int64_t index) const { return spool::select(*this, 0, index); }
Tensor Tensor::reshape(const Dims& shape) const { return spool::reshape(*this, shape); }
Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  return spool::flatten(*this, start_dim, end_dim);
}
Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  return spool::transpose(*this, dim0, dim1);
}
Tensor Tensor::permute(const Dims& dims) const { return spool::permute(*this, dims); }
Tensor Tensor::expand(const Dims& shape) const { return spool::expand(*this, shape); }
Tensor Tensor::squeeze(const DimList& dims) const { return spool::squeeze(*this, dims); }
Tensor Tensor::unsqueeze(int64_t dim) const { return spool::unsqueeze(*this, dim); }
Tensor Tensor::select(int64_t dim, int64_t index) const { return spool::select(*this, dim, index); }
Tensor Tensor::slice(int64_t dim, int64_t start, int64_t stop, int64_t step) const {
  return spool::slice(*this, dim, start, stop, step);
}
Tensor Tensor::sum(const DimList& dims, const ReduceOptions& options) const {
  return spool::sum(*this, dims, options);
}
Tensor Tensor::mean(const DimList& dims, const ReduceOptions& options) const {
  return spool::mean(*this, dims, options);
}
Tensor Tensor::argmax(int64_t dim, const ReduceOptions& options) const {
  return spool::argmax(*this, dim, options);
}
Tensor Tensor::argmax() const { return spool::argmax(*this); }
Tensor Tensor::exp() const { return spool::exp(*this); }
Tensor Tensor::log() const { return spool::log(*this); }
Tensor Tensor::sqrt() const { return spool::sqrt(*this); }
Tensor Tensor::abs() const { return spool::abs(*this); }
Tensor Tensor::tanh() const { return spool::tanh(*this); }
Tensor Tensor::sigmoid() const { return spool::sigmoid(*this); }
Tensor Tensor::relu() const { return spool::relu(*this); }
Tensor Tensor::softmax(int64_t dim) const { return spool::softmax(*this, dim); }
Tensor Tensor::log_softmax(int64_t dim) const { return spool::log_softmax(*this, dim); }
Tensor Tensor::matmul(const Tensor& other) const { return spool::matmul(*this, other); }
Tensor Tensor::masked_fill(const Tensor& mask, Scalar value) const {
  return spool::masked_fill(*this, mask, value);
}

}  // namespace spool
