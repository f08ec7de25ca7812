#pragma once

#include "batching/signatures.hpp"
#include "spool/autograd/observer.hpp"

// How `batched` and a compiled `scan` work. Inside them, `apply` hands each call to a `Region`
// (region.cpp), which notes it in a `Trace` and returns results that have no elements yet. When
// elements are needed, neighbouring elementwise calls become one op (fuse.cpp, formula.cpp). Then
// the calls are put in order (schedule.cpp) and run (runner.cpp), and like calls that are ready
// together run as one (pieces.cpp, joined.cpp). What runs is recorded as usual.
namespace spool::batching {

/// A tensor that a call reads or makes.
struct Value {
  const Form* form;
  /// The call that makes it, or `none` if it was given.
  Id maker;
  /// If this is only a name for some neighbouring elements of another value: that, and the first.
  Id base = none;
  int64_t start = 0;
  /// How many calls lie between it and the given values, up to `deep`.
  uint8_t depth = 0;
  static constexpr uint8_t deep = 7;
  bool needs_grad = false;
  /// Whether it was given, or is a view of a value that was.
  bool is_given = false;
  /// Whether the user's code still has a handle to it when the calls are run.
  bool is_held = false;
};

struct Call {
  const Signature* signature;
  /// Where its inputs, and then its results, start in `Trace::operands`.
  Id first;
  /// Which sample of `batched` made it, if any.
  Id sample;
  /// Greater than the level of each call that it waits for.
  Id level = 0;
  /// Set if its op's check has to wait for an input.
  bool is_unchecked = false;
};

/// The calls that have been put off.
struct Trace {
  const Form& form(Id value) const { return *values[value].form; }
  /// The value that holds this one's elements.
  Id holder(Id value) const { return values[value].base == none ? value : values[value].base; }
  /// An input that was left out is `none`.
  std::span<Id> inputs(const Call& call) {
    return std::span(operands).subspan(call.first, call.signature->inputs);
  }
  std::span<Id> results(const Call& call) {
    return std::span(operands).subspan(call.first + call.signature->inputs,
                                       call.signature->results);
  }

  List<Call> calls;
  List<Value> values;
  List<Id> operands;
  /// Each value's tensor, or one that it is part of, until its last use.
  List<Tensor> tensors;
};

/// The calls that lead to a held value, with each run of elementwise calls as one.
List<Call> fuse(Trace& trace, Signatures& signatures, FusionReport& report);

/// Runs them, which fills in the tensors of the held values.
void run_calls(Trace& trace, const List<Call>& calls, FusionReport& report);

}  // namespace spool::batching
