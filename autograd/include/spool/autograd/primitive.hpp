#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

class Observer;

namespace detail {
struct Entry;
class Region;
struct UsersOp;

/// What the scopes on one thread have set.
struct Modes {
  bool grad_enabled = true;
  /// The newest, which links to the others.
  Observer* observers = nullptr;
  /// Set while ops are put off, by `batched` or a compiled `scan`.
  Region* region = nullptr;
  /// Set inside the forward pass or the derivative of a user's Primitive.
  const UsersOp* users_op = nullptr;
};

}  // namespace detail

/// One op's contribution to the gradient of one of its inputs.
struct Gradient {
  enum class Extent : uint8_t { Whole, Region, Rows, Product };

  /// No contribution.
  Gradient() = default;
  /// To the whole input. If the op broadcast that input, the engine sums `whole` back to its shape.
  Gradient(Tensor whole) : values(std::move(whole)) {}
  /// To the positions `start`, `start + step`, … along `dim`. The rest gets nothing, at no cost.
  static Gradient region(Tensor values, int64_t dim, int64_t start, int64_t step = 1);
  /// To the positions `index` along `dim`, which may repeat.
  static Gradient rows(Tensor values, int64_t dim, Tensor index);
  /// To an `[m, n]` input: the sum of the outer products of the rows of `[..., m]` and `[..., n]`.
  /// The engine joins many of these into one large product.
  static Gradient product(Tensor values, Tensor factor);

  Tensor values;
  Extent extent = Extent::Whole;
  int64_t dim = 0;
  int64_t start = 0;
  int64_t step = 1;
  Tensor index;
  Tensor factor;
};

/// One Gradient for each input, in order.
using Gradients = std::vector<Gradient>;

/// What the engine hands to a derivative.
class Backward {
 public:
  Backward(const std::shared_ptr<detail::Entry>& entry, std::span<Tensor> gradients,
           std::span<const uint8_t> needed, bool retains_graph)
      : entry_(entry), gradients_(gradients), needed_(needed), retains_graph_(retains_graph) {}

  /// The gradient with respect to an output: zeros, if nothing used that output. In your own
  /// Primitive you may write to it.
  const Tensor& grad(size_t output = 0) const;
  /// Whether anything used that output.
  bool has_grad(size_t output) const;
  /// What the op saved, in the order that it saved it.
  Tensor saved(size_t index) const;
  /// Whether this pass wants that input's gradient. One that it does not want is ignored.
  bool needs(size_t input) const { return input < needed_.size() && needed_[input] != 0; }
  size_t inputs() const { return needed_.size(); }
  /// The shape of an input.
  Dims shape(size_t input) const;
  /// Whether another pass may come. If not, a saved temporary can serve as scratch space.
  bool retains_graph() const { return retains_graph_; }

  /// The gradients of `twin`, a function that computes the same outputs from simple ops. A fused
  /// primitive returns this when `is_grad_enabled()`, and so has derivatives of every order.
  /// The op must have saved all its inputs first, in order.
  Gradients through(
      const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& twin) const;

 private:
  friend struct detail::UsersOp;

  const std::shared_ptr<detail::Entry>& entry_;
  std::span<Tensor> gradients_;
  std::span<const uint8_t> needed_;
  bool retains_graph_;
};

/// From the outputs' gradients to the inputs'. It reads tensors through `Backward::saved`.
using Derivative = std::function<Gradients(const Backward&)>;

/// An op's name. Only a constant will do, because the tape keeps the pointer.
struct OpName {
  consteval OpName(const char* name) : text(name) {}
  const char* text;
};

/// One call of a differentiable primitive. Nothing is recorded while it lives, so the forward pass
/// may use any op. It throws if that reads a trainable tensor which is not among its inputs.
///
///     Tensor cube(const Tensor& x) {
///       Primitive op("cube", {x});
///       op.save(x);
///       return op.record(x * x * x, [](const Backward& b) -> Gradients {
///         return {3 * b.saved(0) * b.saved(0) * b.grad()};
///       });
///     }
class Primitive {
 public:
  /// An optional input may be undefined.
  Primitive(OpName name, std::span<const Tensor> inputs);
  Primitive(OpName name, std::initializer_list<detail::Borrowed> inputs);
  Primitive(const Primitive&) = delete;
  Primitive& operator=(const Primitive&) = delete;
  /// Throws if the call should have gone on the tape, and `record` was not called.
  ~Primitive() noexcept(false);

  /// Whether this call goes on the tape. If not, `save` does nothing.
  bool recording() const { return entry_ != nullptr; }
  /// Keeps a tensor for the derivative. Under `create_graph`, the derivative may read only those
  /// floats that are inputs or outputs, since others have no history.
  void save(const Tensor& tensor);
  /// The same, if that input needs a gradient. Otherwise it saves an undefined tensor.
  void save_for(size_t input, const Tensor& tensor);
  /// Says that the derivative cannot be differentiated, so that `create_graph` throws here.
  void differentiable_once();

  /// Shows a setting in the printed tape, as `name=value`. Values that share a name form a list.
  void attribute(OpName name, Scalar value) {
    if (entry_) note(name, value, nullptr);
  }
  void attribute(OpName name, std::span<const int64_t> values) {
    for (const int64_t value : values) attribute(name, value);
  }
  void attribute(OpName name, OpName word) {
    if (entry_) note(name, {}, word.text);
  }

  /// Puts the call on the tape, and returns the output with that history.
  Tensor record(Tensor output, Derivative derivative);
  /// The same for several outputs. Only those of a float dtype get history.
  std::vector<Tensor> record_all(std::vector<Tensor> outputs, Derivative derivative);

 protected:
  /// Only a user's op is watched, and is handed copies.
  enum class Author : uint8_t { Spool, User };
  Primitive(OpName name, std::span<const Tensor> inputs, Author author);
  Primitive(OpName name, std::initializer_list<detail::Borrowed> inputs, Author author);

 private:
  void begin(std::span<const detail::Borrowed> inputs, Author author);
  void note(OpName name, Scalar value, const char* word);
  void attach(Tensor& output);
  void finish(std::span<const Tensor> outputs, Derivative&& derivative);

  std::shared_ptr<detail::Entry> entry_;
  const char* name_;
  detail::Modes outside_;
  std::unique_ptr<detail::UsersOp> users_op_;
  bool recorded_ = false;
  std::vector<Tensor> observed_inputs_;
};

}  // namespace spool
