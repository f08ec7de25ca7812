#pragma once

#include "batching/signatures.hpp"
#include "spool/autograd/observer.hpp"

// How `batched` and a compiled `scan` work. Inside them, `apply` hands each call to a `Region`
// (region.cpp), which notes it in a `Trace` and returns results that have no elements yet. When
// elements are needed, neighbouring elementwise calls become one op (fuse.cpp, formula.cpp). Then
// all run (schedule.cpp), and like calls that are ready together run as one (joined.cpp). What runs
// is recorded as usual, so backward knows nothing of all this.
namespace spool::batching {

/// A tensor that a call reads or makes.
struct Value {
  Id form;
  /// The call that makes it, or `none` if it was given.
  Id maker;
  bool needs_grad;
  /// Whether the user's code still has a handle to it when the calls are run.
  bool is_held = false;
};

struct Call {
  Id signature;
  /// Where its inputs, and then its results, start in `Trace::operands`.
  Id first;
  /// Set if its op's check has to wait for an input.
  bool is_unchecked = false;
  /// Greater than the level of each call that it waits for.
  Id level = 0;
};

/// The calls that have been put off.
struct Trace {
  explicit Trace(Signatures& known) : signatures(known) {}

  const Signature& signature(const Call& call) const { return signatures[call.signature]; }
  const Form& form(Id value) const { return signatures.form(values[value].form); }
  /// An input that was left out is `none`.
  std::span<Id> inputs(const Call& call) {
    return std::span(operands).subspan(call.first, signature(call).inputs);
  }
  std::span<Id> results(const Call& call) {
    return std::span(operands).subspan(call.first + signature(call).inputs,
                                       signature(call).results);
  }

  Signatures& signatures;
  List<Call> calls;
  List<Value> values;
  List<Id> operands;
  /// Each value's tensor, from when it is given or computed until its last use.
  List<Tensor> tensors;
};

/// The calls that lead to a held value, with each run of elementwise calls as one.
List<Call> fuse(Trace& trace, FusionReport& report);

/// Runs them, which fills in the tensors of the held values.
void run_calls(Trace& trace, List<Call> calls, FusionReport& report);

}  // namespace spool::batching
