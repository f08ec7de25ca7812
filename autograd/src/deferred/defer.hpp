#pragma once

#include <functional>

#include "tape/entry.hpp"
#include "tensor/raw.hpp"

// How ops are put off, inside `batched` and a compiled `scan`. An op checks its arguments as usual,
// and then asks `defers`. If so, it returns a tensor that has a shape but no elements yet. The
// first use of those elements runs everything that was put off, as one program and one entry on the
// tape. An op that never asks is still right: it waits for its inputs, and runs.
//
// Read program.hpp, then trace.cpp, schedule.cpp, forward.cpp, backward.cpp and region.cpp.
namespace spool::deferred {

using Inputs = std::initializer_list<detail::Borrowed>;
using Arguments = std::span<const Tensor>;
using UnaryOp = Tensor (*)(const Tensor&);
using BinaryOp = Tensor (*)(const Operand&, const Operand&);
/// Calls an op again, later. It must record at most one primitive, and give new elements.
using Redo = std::function<Tensor(Arguments)>;

/// @name For ops (trace.cpp)
/// @{
bool is_tracing();
bool gains_by_waiting(const Tensor& input);
bool gains_by_waiting(const Tensor& input, const raw::View& part);

inline bool active() { return modes.region != nullptr && is_tracing(); }
inline bool is_pending(const Tensor& x) { return peek(x).promise != nullptr; }

template <class Tensors = Inputs>
bool defers(const Tensors& inputs) {
  if (!active()) return false;
  for (const Tensor& input : inputs) {
    if (gains_by_waiting(input)) return true;
  }
  return false;
}
inline bool defers(const Tensor& x, const raw::View& part) {
  return active() && gains_by_waiting(x, part);
}

Tensor defer(OpName name, UnaryOp op, const Tensor& x);
Tensor defer(OpName name, BinaryOp op, const Tensor& a, const Tensor& b);
Tensor defer(OpName name, Inputs inputs, const Dims& shape, DType dtype, Redo redo);
Tensor defer(const Tensor& x, const raw::View& part);
/// As `raw::times_matrix`.
Tensor product(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias);
/// `parts` side by side along `dim`.
Tensor join(OpName name, Arguments parts, const Dims& shape, size_t dim, Redo redo);
/// @}

/// @name For whatever sets the pace (region.cpp)
/// @{
/// Puts off the ops of `body`, and runs what is left when it ends. Calls may nest.
void run_together(OpName name, const std::function<void()>& body);

/// Runs what has been put off, and puts off nothing more while it lives.
class AtOnce {
 public:
  AtOnce();
  AtOnce(const AtOnce&) = delete;
  ~AtOnce() { modes.region = outside_; }

 private:
  detail::Region* outside_;
};

/// Lets everything that should see the old elements see them.
void before_write(const char* op, const Storage& storage);
/// Throws if ops that were run together also used this tensor, whose gradient then never exists
/// whole.
void require_whole_gradient(const char* op, const Edge& edge);
/// @}

}  // namespace spool::deferred
