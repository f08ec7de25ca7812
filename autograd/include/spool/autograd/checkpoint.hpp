#pragma once

#include <type_traits>

#include "spool/autograd/grad.hpp"

namespace spool {
namespace detail {
std::vector<Tensor> checkpoint(const TensorFunction& f, const std::vector<Tensor>& inputs);
}

/// Returns `f(inputs)`, a tensor or a vector of them, as one tape entry that keeps only the inputs.
/// Backward runs `f` again, with the same random draws. Parameters that `f` reaches directly get
/// their gradients too. `f` is kept, so whatever it refers to must last until then.
template <class F>
auto checkpoint(F f, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs = detail::checkpoint(std::move(f), inputs);
  if constexpr (std::same_as<std::invoke_result_t<F, const std::vector<Tensor>&>, Tensor>) {
    return outputs[0];
  } else {
    return outputs;
  }
}

/// The same for a function that takes its tensors one by one.
template <class F, std::same_as<Tensor>... Inputs>
auto checkpoint(F f, const Inputs&... inputs) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return checkpoint([g = std::move(f)](const std::vector<Tensor>& x) { return g(x[I]...); },
                      std::vector<Tensor>{inputs...});
  }(std::index_sequence_for<Inputs...>());
}

}  // namespace spool
