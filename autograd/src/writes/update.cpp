#include "kernels/elementwise/update.hpp"

#include <cmath>

#include "fused/update.hpp"
#include "ops/support.hpp"
#include "writes/writes.hpp"

namespace spool {
namespace {

/// Checks the arguments, and calls `kernel(parameter, gradient)` on contiguous arrays.
template <class Kernel>
void update(OpName name, const Tensor& parameter, const Tensor& gradient,
            std::initializer_list<Tensor> state, const Kernel& kernel) {
  BuiltIn op(name, {});
  const auto check = [&](const char* role, const Tensor& tensor) {
    require_one_float_dtype(name.text, std::array{parameter, tensor});
    require_shape(name.text, role, tensor, peek(parameter).shape);
  };
  require(gradient.defined(), "{}: the gradient is undefined", name.text);
  check("a gradient", gradient);
  for (const Tensor& buffer : state) {
    if (!buffer.defined()) continue;
    check("state", buffer);
    require(buffer.is_contiguous(), "{}: the state must be contiguous", name.text);
    begin_write(name.text, buffer, "a detached tensor");
  }
  begin_write(name.text, parameter, "a leaf");
  const Tensor packed = raw::contiguous(parameter);
  kernel(out(packed), in(raw::contiguous(gradient)));
  if (!packed.is(parameter)) raw::copy(packed, parameter);
  op.record_all({}, {});
}

}  // namespace

void sgd_update(const SgdRule& rule, const Tensor& parameter, const Tensor& gradient,
                const Tensor& velocity) {
  update("sgd_update", parameter, gradient, {velocity}, [&](kernels::Out w, kernels::In g) {
    kernels::sgd_update(parameter.dtype(), rule, parameter.numel(), w, g, out(velocity));
  });
}

void adam_update(const AdamRule& rule, const Tensor& parameter, const Tensor& gradient,
                 const Tensor& mean, const Tensor& square, const Tensor& largest_square) {
  require(mean.defined() && square.defined(), "adam_update: a moment is undefined");
  update("adam_update", parameter, gradient, {mean, square, largest_square},
         [&](kernels::Out w, kernels::In g) {
           kernels::adam_update(parameter.dtype(), rule, parameter.numel(), w, g, out(mean),
                                out(square), out(largest_square));
         });
}

void sparse_adam_update(const AdamRule& rule, const Tensor& parameter, const Tensor& rows,
                        const Tensor& gradient, const Tensor& mean, const Tensor& square) {
  require(parameter.is_contiguous(), "SparseAdam: the parameter must be contiguous");
  const std::array wholes{parameter, mean, square};
  std::array<Tensor, 3> parts;
  for (size_t i = 0; i < wholes.size(); ++i) parts.at(i) = raw::take_rows(wholes.at(i), 0, rows);
  AdamRule dense_rule = rule;
  dense_rule.eps /= std::sqrt(1 - std::pow(rule.beta2, static_cast<double>(rule.step)));
  adam_update(dense_rule, parts[0], gradient, parts[1], parts[2], {});
  for (size_t i = 0; i < wholes.size(); ++i) {
    begin_write("SparseAdam", wholes.at(i), "a leaf");
    raw::put_rows(wholes.at(i), 0, rows, parts.at(i));
  }
}

void rmsprop_update(const RmspropRule& rule, const Tensor& parameter, const Tensor& gradient,
                    const Tensor& square, const Tensor& velocity, const Tensor& mean) {
  require(square.defined(), "rmsprop_update: the mean square is undefined");
  update("rmsprop_update", parameter, gradient, {square, velocity, mean},
         [&](kernels::Out w, kernels::In g) {
           kernels::rmsprop_update(parameter.dtype(), rule, parameter.numel(), w, g, out(square),
                                   out(velocity), out(mean));
         });
}

}  // namespace spool
