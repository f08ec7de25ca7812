#pragma once

#include "spool/autograd/op.hpp"

namespace spool {

/// From the outputs' gradients to the inputs'. It reads tensors through `Backward::saved`.
using Derivative = std::function<Gradients(const Backward&)>;

/// An op's name. Only a constant will do, because the tape keeps the pointer.
struct OpName {
  consteval OpName(const char* name) : text(name) {}
  const char* text;
};

/// One call of an op that has only a derivative, written in place. Nothing is recorded while it
/// lives, so the forward pass may use any op. It throws if that reads a trainable tensor which is
/// not among its inputs.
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
  /// An optional input may be undefined. The destructor throws if the call should have gone on the
  /// tape, and `record` was not called.
  Primitive(OpName name, std::span<const Tensor> inputs)
      : Primitive(name, inputs, detail::Author::User) {}
  Primitive(OpName name, std::initializer_list<detail::Borrowed> inputs)
      : Primitive(name, inputs, detail::Author::User) {}

  /// Whether this call goes on the tape. If not, `save` does nothing.
  bool recording() const { return recorder_.recording(); }
  /// Keeps a tensor for the derivative. Under `create_graph`, the derivative may read only those
  /// floats that are inputs or outputs, since others have no history.
  void save(const Tensor& tensor) { recorder_.save(tensor); }
  /// The same, if that input needs a gradient. Otherwise it saves an undefined tensor.
  void save_for(size_t input, const Tensor& tensor) { recorder_.save_for(input, tensor); }
  /// Says that the derivative cannot be differentiated, so that `create_graph` throws here.
  void differentiable_once() { recorder_.differentiable_once(); }

  /// Shows a setting in the printed tape, as `name=value`. Values that share a name form a list.
  void attribute(OpName name, Scalar value) { note({name.text, value, nullptr}); }
  void attribute(OpName name, std::span<const int64_t> values) {
    for (const int64_t value : values) attribute(name, value);
  }
  void attribute(OpName name, OpName word) { note({name.text, {}, word.text}); }

  /// Puts the call on the tape, and returns the output with that history.
  Tensor record(Tensor output, Derivative derivative);
  /// The same for several outputs. Only those of a float dtype get history.
  std::vector<Tensor> record_all(std::vector<Tensor> outputs, Derivative derivative);

 protected:
  Primitive(OpName name, autograd::Inputs inputs, detail::Author author)
      : name_(name.text), recorder_(name.text, inputs, author) {}

 private:
  struct Attribute {
    const char* name;
    Scalar value;
    const char* word;
  };
  struct Closure;

  void note(const Attribute& attribute);
  void finish(std::span<Tensor> outputs, Derivative derivative);

  const char* name_;
  detail::Recorder recorder_;
  std::vector<Attribute> attributes_;
};

}  // namespace spool
