#pragma once

#include <map>
#include <mutex>
#include <string>

#include "spool/autograd/primitive.hpp"
#include "tape/inline_vector.hpp"
#include "tensor/impl.hpp"

namespace spool {

struct Input {
  /// Empty if the input needs no gradient.
  Edge edge;
  Dims shape;
  DType dtype;
  /// False for an optional input that was left out.
  bool defined;
};

/// What users have attached to one output. Threads share a leaf's, hence the mutex.
struct Listeners {
  std::mutex mutex;
  std::map<uint64_t, std::function<Tensor(const Tensor&)>> hooks;
  bool keeps_grad = false;
  Tensor grad;
  std::string name;
};

struct Output {
  Dims shape;
  DType dtype;
  bool defined = true;
  std::shared_ptr<Listeners> listeners{};
};

struct Saved {
  Tensor tensor;
  uint64_t version;
  /// Set if this is one of the entry's outputs, which is kept without its history.
  int output = -1;
};

/// One recorded op, or one trainable leaf. A tensor owns the entry that made it, and an entry owns
/// its inputs' entries.
struct detail::Entry {
  explicit Entry(const char* op_name) : name(op_name) {}
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() { release(); }

  /// Lets go of everything but the name and the outputs' descriptions.
  void release();

  /// @name Passes on several threads may meet at an entry, so the last to leave releases it.
  /// @{
  /// Keeps the entry whole until `leave`. False if it is spent.
  bool enter();
  void leave() {
    if (visitors.fetch_sub(1) == spent + 1) release();
  }
  /// Takes the entry's one run that does not retain it. False if another pass has.
  bool spend() { return (visitors.fetch_or(spent) & spent) == 0; }
  bool is_spent() const { return visitors >= spent; }
  static constexpr uint32_t spent = 1U << 31;
  std::atomic<uint32_t> visitors = 0;
  /// @}

  const char* name;
  /// Greater than the position of every entry that this one depends on.
  uint64_t position = 0;
  bool is_leaf = false;
  bool differentiable_once = false;
  InlineVector<Input, 2> inputs;
  InlineVector<Output, 1> outputs;
  InlineVector<Saved, 2> saved;
  Derivative derivative;
};

/// One counter serves all threads, so positions stay in order when a tensor crosses between them.
uint64_t next_position();

using Entries = std::vector<std::shared_ptr<Entry>>;

/// The entries that `roots` depend on, leaves included, in recorded order. Those that are spent or
/// positioned before `floor` are listed, but not looked into. The rest stay whole while this lives.
class Stretch {
 public:
  explicit Stretch(std::span<const Edge> roots, uint64_t floor = 0);
  Stretch(const Stretch&) = delete;
  Stretch& operator=(const Stretch&) = delete;
  ~Stretch() {
    while (!stops.empty()) pop();
  }

  struct Stop {
    std::shared_ptr<Entry> entry;
    bool entered;
  };
  /// Lets go of the last entry.
  void pop() {
    if (stops.back().entered) stops.back().entry->leave();
    stops.pop_back();
  }
  std::vector<Stop> stops;
};

/// Where a gradient for `tensor` goes: nowhere, unless it requires one.
inline Edge edge_of(const Tensor& tensor) {
  return impl(tensor).requires_grad ? impl(tensor).history : Edge{};
}

inline void set_history(const Tensor& tensor, Edge edge) {
  impl(tensor).history = std::move(edge);
  impl(tensor).requires_grad = true;
}

}  // namespace spool
