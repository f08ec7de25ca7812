#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spool/autograd/dims.hpp"
#include "spool/autograd/dtype.hpp"
#include "spool/autograd/error.hpp"
#include "spool/autograd/scalar.hpp"

// In C++20, `x[0, -1]` would mean `x[-1]`.
#ifdef __clang__
#pragma clang diagnostic error "-Wdeprecated-comma-subscript"
#else
#pragma GCC diagnostic error "-Wcomma-subscript"
#endif

namespace spool {

class Tape;
class Tensor;
class HookHandle;
class Operand;
namespace indexing {
class Index;
}
namespace detail {
struct TensorImpl;
class RowIterator;
/// False, but only once a template is used.
template <class...>
inline constexpr bool never = false;
}  // namespace detail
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
  /// Makes a variable stand for another tensor, and changes no elements.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  bool defined() const { return impl_ != nullptr; }
  /// Whether both handles are the same tensor.
  bool is(const Tensor& other) const { return impl_ == other.impl_; }

  /// @name Shape and type
  /// @{
  Dims shape() const;
  /// `auto [batch, steps, width] = x.shape<3>();` It throws unless there are `N` dims.
  template <size_t N>
  std::array<int64_t, N> shape() const;
  Dims size() const { return shape(); }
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

  /// @name Indexing
  /// As in PyTorch: `x[2]`, `x[ids]`, `x[mask]`, `x[{Slice(), -1}]`. The result is a view, unless
  /// an index is a tensor with dims.
  /// @{
  Tensor operator[](const indexing::Index& index) const&;
  Tensor operator[](const indexing::Index& index) &&;
  Tensor operator[](std::initializer_list<indexing::Index> indices) const&;
  Tensor operator[](std::initializer_list<indexing::Index> indices) &&;
  /// The same, for a list that is built at run time.
  Tensor index(const std::vector<indexing::Index>& indices) const;
  /// `x[…] = value` writes into `x`, and the tape records that. `value` is broadcast and converted.
  void operator=(Tensor value) &&;  // NOLINT(misc-unconventional-assign-operator)
  void operator=(Scalar value) &&;  // NOLINT(misc-unconventional-assign-operator)
  /// `for (Tensor row : x)` gives `x[0]`, `x[1]`, ….
  detail::RowIterator begin() const;
  detail::RowIterator end() const;
  /// @}

  /// @name Writing
  /// Every write bumps the storage's version, and a tensor on the tape refuses it.
  /// @{
  /// Copies `source` in, broadcast to this shape and converted to this dtype.
  Tensor copy_(const Tensor& source) const;
  Tensor fill_(Scalar value) const;
  Tensor zero_() const { return fill_(0); }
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

  /// @name Ops
  /// Every op whose first argument is a tensor is a method too, such as `x.softmax(-1)`.
  /// @{
  Tensor to(DType dtype) const;
  Tensor clone() const;
  Tensor contiguous() const;
  /// `reshape`, but it throws if that would copy.
  Tensor view(const Dims& shape) const;
  /// The transpose of a matrix.
  Tensor t() const;
  /// `where(condition, *this, other)`.
  Tensor where(const Tensor& condition, const Operand& other) const;
  /// `auto [q, k, v] = x.chunk<3>(-1);` It throws unless there are `N` pieces.
  template <size_t N>
  std::array<Tensor, N> chunk(int64_t dim = 0) const;
  /// @}

  /// @cond
#define SPOOL_METHOD(Result, name, parameters, arguments) Result name parameters const;
#define SPOOL_NOT_A_METHOD(name, parameters) \
  template <detail::NotADim T>               \
  void name parameters const = delete;  // a dim is an integer; options go in braces after it
#include "spool/autograd/methods.def"
#undef SPOOL_METHOD
#undef SPOOL_NOT_A_METHOD
#define SPOOL_FUNCTION(name, value, share) Tensor name() const;
#define SPOOL_ROW(...)
#include "spool/autograd/ops/elementwise.def"

  // `x.view(-1)` and `x.permute(0, 2, 1)`, without the braces.
#define SPOOL_WITHOUT_BRACES(name)                                                 \
  template <std::integral First, std::integral... Rest>                            \
  Tensor name(First first, Rest... rest) const {                                   \
    return name(Dims{static_cast<int64_t>(first), static_cast<int64_t>(rest)...}); \
  }
  SPOOL_WITHOUT_BRACES(view)
  SPOOL_WITHOUT_BRACES(reshape)
  SPOOL_WITHOUT_BRACES(permute)
  SPOOL_WITHOUT_BRACES(expand)
  SPOOL_WITHOUT_BRACES(repeat)
#undef SPOOL_WITHOUT_BRACES

#define SPOOL_HABIT(name, advice)                       \
  template <class... Arguments>                         \
  auto name(const Arguments&...) const {                \
    static_assert(detail::never<Arguments...>, advice); \
    return *this;                                       \
  }
#include "spool/autograd/habits.def"
#undef SPOOL_HABIT
  /// @endcond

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

class RowIterator {
 public:
  using value_type = Tensor;
  using difference_type = int64_t;

  Tensor operator*() const;
  RowIterator& operator++() { return ++at, *this; }
  RowIterator operator++(int) { return {rows, at++}; }
  bool operator==(const RowIterator&) const = default;

  const Tensor* rows = nullptr;
  int64_t at = 0;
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

inline detail::RowIterator Tensor::begin() const { return {this, 0}; }
inline detail::RowIterator Tensor::end() const { return {this, size(0)}; }

template <size_t N>
std::array<int64_t, N> Tensor::shape() const {
  require(dim() == N, "shape<{0}>: expected {0} dims, got shape {1}", N, shape());
  std::array<int64_t, N> sizes{};
  for (size_t i = 0; i < N; ++i) sizes[i] = shape()[i];
  return sizes;
}

template <size_t N>
std::array<Tensor, N> Tensor::chunk(int64_t dim) const {
  std::vector<Tensor> pieces = chunk(N, dim);
  require(pieces.size() == N, "chunk<{0}>: dim {1} of shape {2} gives {3} pieces, and not {0}", N,
          dim, shape(), pieces.size());
  std::array<Tensor, N> named;
  for (size_t i = 0; i < N; ++i) named[i] = std::move(pieces[i]);
  return named;
}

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

#include "spool/autograd/index.hpp"
