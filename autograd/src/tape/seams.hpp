#pragma once

#include "spool/autograd/observer.hpp"
#include "tape/entry.hpp"

// All that the tape asks of the folders beside it. A first reading can pass over these calls.
namespace spool {

// guards/
/// Throws unless a backward pass can start at `output` with this gradient.
void check_root(const char* op, const Tensor& output, const Tensor& seed);
/// Throws unless the entry's derivative can run: what it saved must be as it was.
void check_runnable(const Entry& entry, bool create_graph);
/// Throws unless `gradient` fits the input at that position.
void check_gradient(const Entry& entry, size_t position, const Gradient& gradient);

// deferred/
/// Computes those of an op's inputs that have been put off.
void await_inputs(const char* op, std::span<const detail::Borrowed> inputs);
/// Inside `batched`, returns once this sample may change what all of them share.
void await_turn(const char* op, const Storage* changed = nullptr);

// hooks/
void run_hooks(Attachments& attachments, Tensor& gradient);
/// Whether `entry` is a sparse embedding's leaf, whose `grad()` takes this share as it is.
bool takes_rows(const Entry& entry, const Gradient& share);
void add_rows_to_grad(Attachments& attachments, const Gradients& shares);
/// Tells each leaf that a pass is about to add to its `grad()`, and to which others'.
void note_reached(const Stretch& stretch);

// observers/
struct detail::Observers {
  static void begin(Observer* first);
  static void forward(Observer* first, const ForwardStep& step);
  static void fusion(Observer* first, const FusionReport& report);
  static bool any_needs(Observer* first, Observer::Detail detail);
  /// Calls the derivative of the entry that is number `index` on its tape.
  static Gradients differentiate(const Entry& entry, size_t index, const Backward& backward);
};

// higher_order/
/// `accumulate`, as an op that is itself recorded.
void accumulate_recorded(Tensor& total, Gradient gradient, const Dims& shape);

// inspect/
/// Keeps the elements of a small input that needs no gradient, for the printed tape.
void note_constant(Entry& entry, const Tensor& input);

}  // namespace spool
