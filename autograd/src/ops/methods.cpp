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

Tensor Tensor::where(const Tensor& condition, const Operand& other) const {
  return spool::where(condition, *this, other);
}

// NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists
#define SPOOL_METHOD(Result, name, parameters, arguments) \
  Result Tensor::name parameters const { return spool::name arguments; }
#define SPOOL_NOT_A_METHOD(name, parameters)
#include "spool/autograd/methods.def"
#undef SPOOL_METHOD
#undef SPOOL_NOT_A_METHOD
#define SPOOL_FUNCTION(name, value, share) \
  Tensor Tensor::name() const { return spool::name(*this); }
#define SPOOL_ROW(...)
#include "spool/autograd/ops/elementwise.def"
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace spool
