#pragma once

#include <unordered_map>

#include "batching/pieces.hpp"
#include "batching/trace.hpp"

namespace spool::batching {

/// Runs calls whose inputs are ready, and keeps track of where each value's elements lie.
class Runner {
 public:
  /// `calls` are all that it will run, each after those that it waits for.
  Runner(Trace& trace, std::span<const Call> calls, FusionReport& report);

  /// Runs the calls as one. If there are several, they are of that kind and share what they must.
  void run(const Kind* kind, std::span<const Call* const> calls);
  /// Runs the op's check, which had to wait.
  void check(const Call& call);
  bool may_join(const Call& call) const;
  /// Whether calls of that kind must have the very same value at that input to join this one.
  bool must_share(const Kind& kind, const Call& call, size_t input) const {
    if (kind.concatenates) return false;
    return kind.rows[input] == nullptr ||
           (kind.way == Joining::Way::Stacked && uses_[trace_.inputs(call)[input]].is_common);
  }

 private:
  struct Use {
    /// Set if its tensor is a joined call's result: where its own elements start in that.
    std::optional<int64_t> start;
    /// How many reads are still to come.
    Id reads = 0;
    /// Of the calls that join by stacking: a sample that reads it, and whether there are several.
    Id sample = none;
    bool is_common = false;
    /// Whether the user holds it, or a view of it. Its elements must then be its own.
    bool is_seen = false;
  };

  struct Join {
    std::vector<Id> values;
    const Form* row;
    bool is_recorded;
    Tensor tensor;
  };

  void add_piece(Id value, int64_t repeats = 1);
  Tensor join_once(std::span<const Call* const> calls, Id input, const Form& row,
                   const Dims& shape);
  const Tensor& tensor_of(Id value);
  Inputs tensors_of(const Call& call);
  /// Whether nothing needs the call's first input after it.
  bool is_last_read(const Call& call) const;
  void run_alone(const Call& call);
  void concatenate(std::span<const Call* const> calls);
  void run_together(const Kind& kind, std::span<const Call* const> calls);
  void hand_out(std::span<const Call* const> calls, Id result, const Tensor& whole);
  void count(const Call& call, size_t calls);

  Trace& trace_;
  FusionReport& report_;
  List<Use> uses_;
  /// Joined inputs that may be read again, by the holder of the first value in each.
  std::unordered_map<Id, Join> joins_;
  /// For the call that is being run.
  Pieces pieces_;
  std::vector<detail::Borrowed> inputs_;
  std::vector<Part> parts_;
  const Tensor left_out_;
};

}  // namespace spool::batching
