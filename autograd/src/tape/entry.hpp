#pragma once

#include <atomic>

#include "spool/autograd/op.hpp"
#include "tensor/impl.hpp"

// The tape is a graph of entries. An `Edge`, in tensor/impl.hpp, is an entry and the number of one
// of its outputs. A tensor's `history` is the edge that made it.
namespace spool {

using autograd::Inputs, autograd::Op, detail::InlineVector;

struct Input {
  /// Leaves `constant` unset, since clearing it would cost every op.
  Input(Edge to, const Dims& sizes, DType type, bool given)
      : edge(std::move(to)), shape(sizes), dtype(type), defined(given) {}

  /// Where its gradient goes. Empty if it needs none.
  Edge edge;
  Dims shape;
  DType dtype;
  /// False for an optional input that was left out.
  bool defined;
  /// For the printed tape: the elements of a constant, if it has so few.
  uint8_t constant_size = 0;
  std::array<std::byte, 4 * sizeof(double)> constant;
};

/// A tensor's `grad()`, hooks and name. The tape only carries them.
struct Attachments;

struct Output {
  Dims shape;
  DType dtype;
  bool defined = true;
  std::shared_ptr<Attachments> attachments{};
};

/// A tensor that the derivative will read.
struct Saved {
  Tensor tensor;
  /// Where its storage lay. It is only for `prefetch`.
  const void* storage = nullptr;
  /// How often its memory had been written to, so that a later write is noticed.
  uint64_t version = 0;
  /// Whether a user's op made it on the way, so that it lacks the history that it should have.
  bool intermediate = false;
  /// Set if this is one of the entry's outputs, which is kept without its history.
  int output = -1;
};

/// One recorded op, or one trainable leaf. A tensor owns the entry that made it, and an entry owns
/// its inputs' entries.
struct detail::Entry {
  explicit Entry(const char* op_name) : name(op_name) {}
  ~Entry() { release(); }
  /// Lets go of everything but the name and the outputs' descriptions.
  void release();

  const char* name;
  /// Greater than the position of every entry that this one depends on.
  uint64_t position = 0;
  bool is_leaf = false;
  bool differentiable_once = false;
  /// How many `Visit`s are open, and whether one of them has spent the entry.
  std::atomic<uint32_t> visits = 0;
  /// Where an entry lay that was recorded a little earlier. It is only for `prefetch`.
  const void* earlier = nullptr;
  InlineVector<Input, 2> inputs;
  InlineVector<Saved, 2> saved;
  InlineVector<Output, 1> outputs;
  Op op;
};

/// @name Recording (record.cpp)
/// @{
/// An entry for a call on these inputs; or null, if none of them needs a gradient.
std::shared_ptr<Entry> new_entry(const char* name, Inputs inputs);
void save(Entry& entry, const Tensor& tensor, bool intermediate = false);
/// Completes the entry, and makes it the history of the outputs.
void record(const std::shared_ptr<Entry>& entry, const Op& op, std::span<Tensor> outputs);
/// Gives the tensor an entry that has no op.
void make_leaf(const Tensor& tensor);
/// @}

/// One counter serves all threads, so positions stay in order when a tensor crosses between them.
inline uint64_t next_position() {
  static std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

/// Where a gradient for `tensor` goes: nowhere, unless it requires one.
inline Edge edge_of(const Tensor& tensor) {
  return impl(tensor).requires_grad ? impl(tensor).history : Edge{};
}

inline void set_history(const Tensor& tensor, Edge edge) {
  impl(tensor).history = std::move(edge);
  impl(tensor).requires_grad = true;
}

/// The tape's own handle to a tensor, which does not count as a variable or a view when `+=` asks
/// who else can see the elements. `+=` never asks that of a trainable leaf.
inline Tensor kept(const Tensor& tensor) {
  const TensorImpl& t = impl(tensor);
  if (t.is_kept || (t.requires_grad && t.history.entry->is_leaf)) return tensor;
  return Tensor(make_recycled<TensorImpl>(t, TensorImpl::ForTape{}));
}

}  // namespace spool
