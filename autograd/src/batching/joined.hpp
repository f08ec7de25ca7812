#pragma once

#include "batching/numbering.hpp"
#include "calls/apply.hpp"

namespace spool::batching {

/// Calls of one kind, as one call.
struct JoinedCall {
  /// Where a call's elements start in an input, or in a result, which are numbered after the
  /// inputs. Call number `calls` gives the end, and that is 0 for an input that is shared.
  int64_t start(size_t tensor, size_t call) const { return starts[tensor * (calls + 1) + call]; }
  bool is_shared(size_t input) const { return start(input, calls) == 0; }

  Op op;
  /// Whether the op also takes each call's numbers of rows.
  bool takes_counts = false;
  size_t calls = 0;
  std::vector<int64_t> starts{};
  /// Which sample of `batched` made each call, if any did.
  std::vector<Id> samples{};
};

/// Runs the op on the joined inputs, as one entry of the tape. The results are contiguous.
void run_joined(JoinedCall call, std::span<const Tensor> inputs, Op::Results& results);

}  // namespace spool::batching
