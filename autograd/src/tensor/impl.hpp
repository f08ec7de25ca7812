#pragma once

#include <memory>
#include <vector>

#include "kernels/pointers.hpp"
#include "runtime/recycler.hpp"
#include "spool/autograd/tensor.hpp"
#include "tensor/storage.hpp"

namespace spool {

namespace detail {
struct Entry;
}  // namespace detail
using detail::Entry;
using detail::TensorImpl;

/// One output of a tape entry. This folder only carries it.
struct Edge {
  std::shared_ptr<Entry> entry;
  size_t output = 0;

  bool operator==(const Edge&) const = default;
};

/// Work that has been put off. A tensor that awaits it has a shape, but no elements or history yet.
class Promise {
 public:
  /// Does the work, and so completes every tensor that awaits it. `reader` is who needs that.
  virtual void keep(const char* reader) = 0;
  /// By ticket. One that is destroyed leaves null.
  std::vector<TensorImpl*, BlockAllocator<TensorImpl*>> awaiting;

 protected:
  ~Promise() = default;
};

/// Where else a tensor's elements are: in the base of `x[…]` (ops/subscript.hpp), or frozen
/// (frozen.cpp).
struct Origin {
  virtual ~Origin() = default;
};

/// All that is known of a tensor without its elements.
struct Geometry {
  Geometry(const Dims& sizes, const Dims& steps, DType type);

  Dims shape;
  Dims strides;
  int64_t numel;
  DType dtype;
  bool contiguous;
};

/// What a Tensor is a handle to.
struct detail::TensorImpl {
  /// Row-major, in new storage.
  TensorImpl(const Dims& sizes, DType type);
  /// In new storage, and laid out like a contiguous `model`.
  struct NewStorage {};
  TensorImpl(const TensorImpl& model, NewStorage /*tag*/)
      : shape(model.shape),
        strides(model.strides),
        numel(model.numel),
        dtype(model.dtype),
        contiguous(true),
        storage(make_recycled<Storage>(numel * element_size(dtype))),
        data(storage->data()) {}
  /// A view of `base` that starts `offset` elements further on.
  TensorImpl(const TensorImpl& base, const Dims& sizes, const Dims& steps, int64_t offset);
  /// One that awaits `work`, with that ticket.
  TensorImpl(Promise& work, int64_t number, const Geometry& geometry)
      : shape(geometry.shape),
        strides(geometry.strides),
        numel(geometry.numel),
        dtype(geometry.dtype),
        contiguous(geometry.contiguous),
        promise(&work),
        ticket(number),
        data(nullptr) {}
  /// The same elements with the same history, for the tape: see `kept`.
  struct ForTape {};
  TensorImpl(const TensorImpl& tensor, ForTape /*tag*/)
      : shape(tensor.shape),
        strides(tensor.strides),
        numel(tensor.numel),
        dtype(tensor.dtype),
        contiguous(tensor.contiguous),
        requires_grad(tensor.requires_grad),
        is_kept(true),
        storage(tensor.storage),
        data(tensor.data),
        history(tensor.history) {
    storage->kept.fetch_add(1, std::memory_order_relaxed);
  }
  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;
  ~TensorImpl() {
    if (promise != nullptr && ticket >= 0) promise->awaiting[ticket] = nullptr;
    if (is_kept) storage->kept.fetch_sub(1, std::memory_order_relaxed);
  }

  Dims shape;
  Dims strides;  // in elements
  int64_t numel;
  DType dtype;
  bool contiguous;
  bool requires_grad = false;
  /// Whether `requires_grad_(false)` has been called on it.
  bool frozen = false;
  /// Whether this is one of the tape's own tensors, which no variable holds.
  bool is_kept = false;
  /// Whether all who hold it expect to see each other's writes, as with a module's tensors.
  bool is_state = false;
  /// The same for a gradient, while a hook or a user's derivative has it.
  bool is_lent = false;
  /// Set by a `Spare`.
  bool is_spare = false;
  Promise* promise = nullptr;
  int64_t ticket = -1;
  std::shared_ptr<Storage> storage;
  std::byte* data;
  Edge history;
  std::unique_ptr<Origin> origin;

  static const std::shared_ptr<TensorImpl>& pointer(const Tensor& tensor) { return tensor.impl_; }
};

[[noreturn]] void throw_undefined();
/// Throws if there is no tensor, and otherwise waits for it.
[[gnu::cold]] void complete(const TensorImpl* tensor, const char* reader = "a read");

/// For its shape, dtype and `requires_grad`, which are known even if its elements are not yet.
inline TensorImpl& peek(const Tensor& tensor) {
  TensorImpl* pointer = TensorImpl::pointer(tensor).get();
  if (pointer == nullptr) [[unlikely]]
    throw_undefined();
  return *pointer;
}

/// All of it, so this first runs any work that the tensor awaits.
inline TensorImpl& impl(const Tensor& tensor) {
  TensorImpl* pointer = TensorImpl::pointer(tensor).get();
  if (pointer == nullptr || pointer->promise != nullptr) complete(pointer);
  return *pointer;  // NOLINT(clang-analyzer-core.uninitialized.UndefReturn): complete() has thrown
}

/// How many handles to this tensor exist.
inline long handle_count(const Tensor& tensor) { return TensorImpl::pointer(tensor).use_count(); }

/// Whether a tensor other than this one and the tape's own has the same storage.
inline bool has_other_views(const TensorImpl& t) {
  return t.storage && t.storage.use_count() - t.storage->kept > 1;
}

/// Whether these elements may be overwritten, because no other tensor can see them and each exists
/// once. If so, that counts as a write.
inline bool take_over(const Tensor& tensor) {
  const TensorImpl& t = impl(tensor);
  if (handle_count(tensor) > 1 || t.storage.use_count() > 1 || t.is_kept || !t.contiguous ||
      t.storage->bytes() != t.numel * element_size(t.dtype))
    return false;
  t.storage->version.store(t.storage->version + 1, std::memory_order_relaxed);
  return true;
}

/// While it lives, an op may overwrite that tensor's elements, if no other tensor has them.
struct Spare {
  explicit Spare(TensorImpl* unwanted) : tensor(unwanted) {
    if (tensor != nullptr) tensor->is_spare = true;
  }
  Spare(const Spare&) = delete;
  ~Spare() {
    if (tensor != nullptr) tensor->is_spare = false;
  }
  TensorImpl* tensor;
};

/// The first element, for a kernel. An undefined tensor gives null.
inline kernels::In in(const Tensor& tensor) {
  return {tensor.defined() ? impl(tensor).data : nullptr};
}
inline kernels::Out out(const Tensor& tensor) {
  return {tensor.defined() ? impl(tensor).data : nullptr};
}

Dims row_major_strides(const Dims& shape);

/// `dim` counted from the front. A 0-dim tensor takes 0 and -1, as if it had one dim.
size_t wrap_dim(const char* op, int64_t dim, const Dims& shape);

}  // namespace spool
