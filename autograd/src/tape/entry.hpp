#pragma once

#include <map>
#include <mutex>
#include <string>

#include "containers/inline_vector.hpp"
#include "spool/autograd/primitive.hpp"
#include "tensor/impl.hpp"

// The tape is a graph of entries. Read this, then record.cpp, backward.cpp and accumulate.cpp.
namespace spool {

class Peers;

inline thread_local constinit detail::Modes modes;

/// While it lives, this thread has other modes.
struct ModesScope {
  explicit ModesScope(const detail::Modes& inside) : outside(std::exchange(modes, inside)) {}
  ModesScope(const ModesScope&) = delete;
  ~ModesScope() { modes = outside; }
  const detail::Modes outside;
};

/// A Primitive of spool's own. It shares gradients with the engine, and so never writes to them.
struct BuiltIn : Primitive {
  BuiltIn(OpName name, std::initializer_list<detail::Borrowed> inputs)
      : Primitive(name, inputs, Author::Spool) {}
  BuiltIn(OpName name, std::span<const Tensor> inputs) : Primitive(name, inputs, Author::Spool) {}
};

struct Input {
  /// Where its gradient goes. Empty if it needs none.
  Edge edge;
  Dims shape;
  DType dtype;
  /// False for an optional input that was left out.
  bool defined;
};

/// What a leaf has, and any other tensor that users attach something to. Threads share a leaf's.
struct Attachments {
  ~Attachments();

  std::mutex mutex;
  bool keeps_grad = false;
  Tensor grad;
  std::map<uint64_t, std::function<Tensor(const Tensor&)>> hooks;
  std::string name;
  /// For a sparse embedding, whose gradient is `grad` plus these shares: see hooks/rows.cpp.
  bool keeps_rows = false;
  bool has_whole_share = false;
  Gradients row_shares;
  uint64_t spread_version = 0;
  /// More of the gradient, of which each rank holds only its share: see hooks/shares.cpp.
  Tensor split_grad;
  const Peers* peers = nullptr;

  /// What an optimizer checks before it steps: see hooks/training.cpp.
  uint64_t gradient_version = 0;
  bool unclaimed = false;
  std::vector<std::shared_ptr<const std::vector<std::weak_ptr<Entry>>>> reached_with;
  int replicas = 0;
  const Peers* unsummed_over = nullptr;
};

struct Output {
  Dims shape;
  DType dtype;
  bool defined = true;
  /// Whether the op itself also used it, so that the gradient which arrives here is only a part.
  bool used_inside = false;
  std::shared_ptr<Attachments> attachments{};
};

struct Saved {
  Tensor tensor;
  uint64_t version;
  /// Set if this is one of the entry's outputs, which is kept without its history.
  int output = -1;
  /// Whether a user's op made it on the way, so that it lacks the history that it should have.
  bool intermediate = false;
};

/// For the printed tape: a setting of the op, or with no name, an element of a constant input.
struct Attribute {
  const char* name;
  Scalar value;
  const char* word = nullptr;
  size_t input = 0;
};

/// One recorded op, or one trainable leaf. A tensor owns the entry that made it, and an entry owns
/// its inputs' entries.
struct detail::Entry {
  explicit Entry(const char* op_name) : name(op_name) {}
  ~Entry() { release(); }

  /// Passes on several threads may meet at an entry. One that does not retain the tape spends it,
  /// after which nobody can enter, and the last to leave releases it.
  bool enter();
  bool spend() { return visitors.fetch_or(spent) < spent; }
  void leave() {
    if (visitors.fetch_sub(1) == spent + 1) release();
  }
  /// Lets go of everything but the name and the outputs' descriptions.
  void release();

  const char* name;
  /// Greater than the position of every entry that this one depends on.
  uint64_t position = 0;
  bool is_leaf = false;
  bool differentiable_once = false;
  static constexpr uint32_t spent = 1U << 31;
  std::atomic<uint32_t> visitors = 0;
  Derivative derivative;
  InlineVector<Input, 2> inputs;
  InlineVector<Output, 1> outputs;
  InlineVector<Saved, 2> saved;
  InlineVector<Attribute, 3> attributes;
};

/// One counter serves all threads, so positions stay in order when a tensor crosses between them.
inline uint64_t next_position() {
  static std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

/// The entries that `roots` depend on, leaves included, in recorded order. It enters each op, and
/// so keeps it whole, except those that are spent or positioned before `floor`.
struct Stretch {
  explicit Stretch(std::span<const Edge> roots, uint64_t floor = 0);
  Stretch(const Stretch&) = delete;
  ~Stretch() {
    while (!stops.empty()) pop();
  }
  void pop();

  struct Stop {
    std::shared_ptr<Entry> entry;
    bool entered;
  };
  std::vector<Stop> stops;
};

/// Where a gradient for `tensor` goes: nowhere, unless it requires one.
inline Edge edge_of(const Tensor& tensor) {
  return impl(tensor).requires_grad ? impl(tensor).history : Edge{};
}

/// The tape's own handle to a tensor, which does not count as a variable or a view when `+=` asks
/// who else can see the elements. `+=` never asks that of a trainable leaf.
inline Tensor kept(const Tensor& tensor) {
  const TensorImpl& t = impl(tensor);
  if (t.is_kept || (t.requires_grad && t.history.entry->is_leaf)) return tensor;
  return Tensor(make_recycled<TensorImpl>(t, TensorImpl::ForTape{}));
}

inline void set_history(const Tensor& tensor, Edge edge) {
  impl(tensor).history = std::move(edge);
  impl(tensor).requires_grad = true;
}

}  // namespace spool
