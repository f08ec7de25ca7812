#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <iterator>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "spool/autograd/dims.hpp"
#include "spool/autograd/dtype.hpp"
#include "spool/autograd/error.hpp"
#include "spool/autograd/scalar.hpp"

namespace spool {

class Tape;
class Tensor;
class HookHandle;
class Operand;
namespace detail {
struct TensorImpl;
}
template <Element T>
class Values;

struct ReduceOptions {
  bool keepdim = false;
};

struct BackwardOptions {
  /// Keeps the tape, so that backward can run over it again.
  bool retain_graph = false;
};

/// A cheap handle to a strided array and to the tape entry that made it. Copies of the handle are
/// the same tensor; `clone()` copies the elements.
class Tensor {
 public:
  /// An undefined tensor, which stands for "none".
  Tensor() = default;
  explicit Tensor(std::shared_ptr<detail::TensorImpl> impl) : impl_(std::move(impl)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // Only a variable can be assigned to: `t[0] = v` would rebind a temporary and change nothing.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  bool defined() const { return impl_ != nullptr; }
  /// Whether both handles are the same tensor.
  bool is(const Tensor& other) const { return impl_ == other.impl_; }

  /// @name Shape and type
  /// @{
  Dims shape() const;
  int64_t size(int64_t dim) const;
  int64_t dim() const;
  int64_t numel() const;
  DType dtype() const;
  bool is_contiguous() const;
  /// @}

  /// @name Reading
  /// @{
  /// The only element, converted to `T`.
  template <Number T = double>
  T item() const {
    return only_element().to<T>();
  }
  /// Whether the only element is not 0, so that `if (loss < best)` works.
  explicit operator bool() const { return item<bool>(); }
  /// The elements in row-major order, converted to `T`.
  template <Number T>
  std::vector<T> to_vector() const;
  /// The elements in row-major order, with no copy if they lie so. `T` must match the dtype.
  template <Element T>
  Values<T> values() const;
  /// @}

  /// @name Writing
  /// Every write bumps the storage's version, and a tensor on the tape refuses it.
  /// @{
  /// Copies `source` in, broadcast to this shape and converted to this dtype.
  Tensor copy_(const Tensor& source) const;
  Tensor fill_(Scalar value) const;
  /// Arithmetic in place, which every handle and view sees. `other` broadcasts to this shape.
  Tensor add_(const Operand& other) const;
  Tensor sub_(const Operand& other) const;
  Tensor mul_(const Operand& other) const;
  Tensor div_(const Operand& other) const;
  /// Calls `callback(std::span<T>)` on the elements in row-major order. `T` must match the dtype.
  template <class T = void, class Callback>
  void write(Callback&& callback) const;
  /// Converts a leaf where it is, so that every handle to it sees the new dtype.
  void to_(DType dtype) const;
  /// @}

  /// @name Gradients
  /// @{
  bool requires_grad() const;
  /// Makes a leaf trainable, or freezes it. Returns the tensor.
  Tensor requires_grad_(bool on = true) const;
  /// Whether no recorded op made this tensor.
  bool is_leaf() const;
  /// The same elements, with no history.
  Tensor detach() const;
  /// The sum of the gradients that `backward()` has left here. Undefined before the first.
  Tensor grad() const;
  /// Replaces `grad()`. An undefined tensor unsets it.
  void set_grad(const Tensor& gradient) const;
  /// Adds the gradient of this one-element tensor to the `grad()` of every leaf it depends on.
  void backward(const BackwardOptions& options = {}) const;
  /// The same for any shape, given the gradient with respect to this tensor.
  void backward(const Tensor& gradient, const BackwardOptions& options = {}) const;
  /// Makes `backward()` fill `grad()` here too, though this is no leaf.
  void retain_grad() const;
  /// Calls `hook` on this tensor's gradient in each backward pass. The hook may write to it, which
  /// changes no other gradient. A defined result replaces it.
  HookHandle register_hook(std::function<Tensor(const Tensor&)> hook) const;
  /// The entries that this tensor depends on, in recorded order.
  Tape tape() const;
  /// Gives a trainable leaf the name that printed tapes call it by. Returns the tensor.
  Tensor named(std::string name) const;
  /// The name given by `named`, or "".
  std::string name() const;
  /// @}

  /// @name Common ops
  /// Where there is a free function of the same name, it describes them.
  /// @{
  /// `select(*this, 0, index)`.
  Tensor operator[](int64_t index) const;
  Tensor to(DType dtype) const;
  Tensor clone() const;
  Tensor contiguous() const;
  Tensor reshape(const Dims& shape) const;
  Tensor view(const Dims& shape) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  /// The transpose of a matrix.
  Tensor t() const;
  Tensor permute(const Dims& dims) const;
  Tensor expand(const Dims& shape) const;
  Tensor squeeze(const DimList& dims = {}) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor slice(int64_t dim, int64_t start, int64_t stop = INT64_MAX, int64_t step = 1) const;
  Tensor sum(const DimList& dims = {}, const ReduceOptions& options = {}) const;
  Tensor mean(const DimList& dims = {}, const ReduceOptions& options = {}) const;
  Tensor argmax(int64_t dim, const ReduceOptions& options = {}) const;
  template <detail::NotADim T>
  Tensor argmax(T dim, const ReduceOptions& options = {}) const = delete;
  Tensor argmax() const;
  Tensor exp() const;
  Tensor log() const;
  Tensor sqrt() const;
  Tensor abs() const;
  Tensor tanh() const;
  Tensor sigmoid() const;
  Tensor relu() const;
  Tensor softmax(int64_t dim) const;
  Tensor log_softmax(int64_t dim) const;
  Tensor matmul(const Tensor& other) const;
  Tensor masked_fill(const Tensor& mask, Scalar value) const;
  /// @}

 private:
  friend struct detail::TensorImpl;

  Scalar only_element() const;
  /// The elements as `dtype`, contiguous and with no history. Only a conversion if `converts`.
  Tensor readable(DType dtype, bool converts = false) const;
  const void* address() const;
  void write_bytes(DType expected, const std::function<void(void*)>& callback) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

namespace detail {

/// Lets a list in braces name tensors without holding a handle to each. That is quicker, and in
/// `h += f(cat({x, h}))` it leaves no temporary that `+=` would take for another variable.
struct Borrowed {
  Borrowed(const Tensor& tensor) : pointer(&tensor) {}
  operator const Tensor&() const { return *pointer; }
  const Tensor* pointer;
};

}  // namespace detail

/// A tensor's elements, to read. It keeps them alive, so only a variable converts to a `std::span`.
template <Element T>
class Values {
 public:
  using value_type = T;
  /// A pointer in effect. Were it one, `std::span` would accept a temporary as a range, and dangle.
  using iterator = std::reverse_iterator<std::reverse_iterator<const T*>>;

  Values(Tensor owner, std::span<const T> values) : owner_(std::move(owner)), values_(values) {}

  iterator begin() const { return iterator(std::reverse_iterator(data())); }
  iterator end() const { return iterator(std::reverse_iterator(data() + size())); }
  const T* data() const { return values_.data(); }
  size_t size() const { return values_.size(); }
  size_t size_bytes() const { return values_.size_bytes(); }
  bool empty() const { return values_.empty(); }
  const T& operator[](size_t index) const& { return values_[index]; }
  T operator[](size_t index) const&& { return values_[index]; }
  T front() const { return values_.front(); }
  T back() const { return values_.back(); }

  operator std::span<const T>() const& { return values_; }
  operator std::span<const T>() const&& = delete;  // keep the Values in a variable first

 private:
  Tensor owner_;
  std::span<const T> values_;
};

/// Tensors by name, such as a module's state.
using TensorDict = std::map<std::string, Tensor>;

/// A copy that shares no storage with `tensors`, and has no history.
TensorDict clone(const TensorDict& tensors);

/// `element_format` is a fmt specification for each element, such as ".2f".
std::string to_string(const Tensor& tensor, std::string_view element_format = "");
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

template <Element T>
Values<T> Tensor::values() const {
  const Tensor owner = readable(dtype_of<T>());
  return {owner, {static_cast<const T*>(owner.address()), static_cast<size_t>(numel())}};
}

template <Number T>
std::vector<T> Tensor::to_vector() const {
  const Tensor stored = readable(dtype_of<T>(), true);
  const auto* const first = static_cast<const detail::Stored<T>*>(stored.address());
  std::vector<T> converted;
  converted.reserve(static_cast<size_t>(numel()));
  for (const Scalar value : std::span(first, static_cast<size_t>(numel())))
    converted.push_back(value.to<T>());
  return converted;
}

template <class T, class Callback>
void Tensor::write(Callback&& callback) const {
  if constexpr (!std::is_void_v<T>) {
    static_assert(Element<T>, "tensors hold bool, int64_t, float or double");
    write_bytes(dtype_of<T>(), [&](void* data) {
      callback(std::span<T>(static_cast<T*>(data), static_cast<size_t>(numel())));
    });
  } else {
    with_element_type(dtype(), [&]<class Stored>(Stored) {
      if constexpr (std::is_invocable_v<Callback, std::span<Stored>>) {
        write<Stored>(callback);
      } else {
        fail("write: the callback does not take a span of {} elements", dtype());
      }
    });
  }
}

}  // namespace spool

template <>
struct fmt::formatter<spool::Tensor> {
  constexpr auto parse(format_parse_context& context) {
    const auto* end = context.begin();
    while (end != context.end() && *end != '}') ++end;
    element_format = {context.begin(), end};
    return end;
  }
  auto format(const spool::Tensor& tensor, format_context& context) const {
    return spool::detail::put(to_string(tensor, element_format), context);
  }
  std::string_view element_format;
};
