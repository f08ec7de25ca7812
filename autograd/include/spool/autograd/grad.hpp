#pragma once

#include <optional>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

/// One tensor, or a list of them.
struct TensorList : std::vector<Tensor> {
  TensorList() = default;
  TensorList(const Tensor& only) : std::vector<Tensor>{only} {}
  TensorList(std::initializer_list<Tensor> tensors) : std::vector<Tensor>(tensors) {}
  TensorList(std::vector<Tensor> tensors) : std::vector<Tensor>(std::move(tensors)) {}
};

/// A function from tensors to one tensor or several.
using TensorFunction = std::function<TensorList(const std::vector<Tensor>&)>;

struct GradOptions {
  /// The gradient with respect to each output. Outputs of one element need none.
  TensorList grad_outputs{};
  /// Keeps the tape for another pass. Follows `create_graph` unless set.
  std::optional<bool> retain_graph{};
  /// Records the backward pass, so that the result can be differentiated in turn.
  bool create_graph = false;
  /// Gives an undefined tensor, not an error, for an input that the outputs do not depend on.
  bool allow_unused = false;
  /// Gives zeros for such an input.
  bool materialize_grads = false;
};

/// The gradient of `outputs` with respect to each of `inputs`. No tensor's `grad()` changes.
std::vector<Tensor> grad(const TensorList& outputs, const TensorList& inputs,
                         const GradOptions& options = {});

/// What `Tensor::register_hook` returns. Dropping it leaves the hook in place.
class HookHandle {
 public:
  explicit HookHandle(std::function<void()> remove) : remove_(std::move(remove)) {}
  void remove() const { remove_(); }

 private:
  std::function<void()> remove_;
};

}  // namespace spool
