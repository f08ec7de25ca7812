// The order of the calls. One that cannot join runs as soon as it is ready. Of the rest, the one
// with the longest way still to go runs next, together with the ready calls that can join it. So
// samples advance together, and what does not depend on a state runs many steps at a time.
#include <algorithm>
#include <numeric>
#include <queue>

#include "batching/formula.hpp"
#include "batching/joined.hpp"
#include "batching/trace.hpp"
#include "tensor/modes.hpp"

namespace spool::batching {
namespace {

class Schedule {
 public:
  Schedule(Trace& trace, List<Call> calls, FusionReport& report)
      : trace_(trace), calls_(std::move(calls)), report_(report) {
    std::ranges::stable_sort(calls_, {}, &Call::level);
    link();
  }

  void run() {
    for (Id id = 0; id < std::ssize(calls_); ++id) {
      if (tasks_[id].waits == 0) make_ready(id);
    }
    for (size_t next = 0; next < alone_.size() || !most_urgent_.empty();) {
      if (next < alone_.size()) {
        run_alone(alone_[next++]);
        continue;
      }
      const Urgency first = most_urgent_.top();
      most_urgent_.pop();
      Queue& queue = groups_[tasks_[first.call()].group];
      if (!queue.empty() && queue.top() == first) run_group(queue);
    }
  }

 private:
  struct Task {
    /// How many of its inputs are not computed yet.
    Id waits = 0;
    /// How many calls lie on the longest way from it to the end.
    Id height = 0;
    /// Equal for calls that can join.
    Id group = none;
    /// The first link to a call that reads it.
    Id readers = none;
  };
  struct Link {
    Id reader;
    Id next;
  };
  struct Use {
    Id maker = none;
    /// How many reads are still to come.
    Id reads = 0;
    /// Whether the user holds it, or a view of it.
    bool is_seen = false;
  };
  /// Orders calls by height, and then as they were made.
  struct Urgency {
    Id call() const { return static_cast<Id>(~key); }
    auto operator<=>(const Urgency&) const = default;
    uint64_t key;
  };
  using Queue = std::priority_queue<Urgency>;

  void link() {
    for (Id id = 0; id < std::ssize(calls_); ++id) {
      for (const Id result : trace_.results(calls_[id]))
        uses_[result] = {id, 0, trace_.values[result].is_held};
    }
    for (Id id = static_cast<Id>(calls_.size()); id-- > 0;) {
      const Call& call = calls_[id];
      for (const Id input : trace_.inputs(call)) {
        if (input == none || uses_[input].maker == none) continue;
        Task& maker = tasks_[uses_[input].maker];
        links_.push_back({id, std::exchange(maker.readers, static_cast<Id>(links_.size()))});
        maker.height = std::max(maker.height, tasks_[id].height + 1);
        ++uses_[input].reads;
        ++tasks_[id].waits;
      }
      if (trace_.signature(call).is_view && uses_[trace_.results(call)[0]].is_seen)
        uses_[trace_.inputs(call)[0]].is_seen = true;
    }
  }

  Id group_of(const Call& call) {
    const Id kind = trace_.signature(call).kind;
    const autograd::Positions shared = trace_.signatures.kind(kind).joining.shared;
    const std::span<Id> inputs = trace_.inputs(call);
    Hash hash = Hash() << kind;
    for (size_t i = 0; i < inputs.size(); ++i) hash << (shared.has(i) ? inputs[i] : none);
    const auto [group, is_new] = group_numbers_.find_or_add(hash, [&](Id other) {
      const Call& member = *group_members_[other];
      bool is_same = trace_.signature(member).kind == kind;
      for (size_t i = 0; i < inputs.size() && is_same; ++i)
        is_same = !shared.has(i) || inputs[i] == trace_.inputs(member)[i];
      return is_same;
    });
    if (is_new) {
      group_members_.push_back(&call);
      groups_.emplace_back();
    }
    return group;
  }

  void make_ready(Id id) {
    const Call& call = calls_[id];
    if (call.is_unchecked) trace_.signature(call).op->check(tensors_of(trace_.inputs(call)));
    if (trace_.signature(call).kind == none) return alone_.push_back(id);
    tasks_[id].group = group_of(call);
    Queue& queue = groups_[tasks_[id].group];
    const Urgency urgency{static_cast<uint64_t>(tasks_[id].height) << 32 |
                          ~static_cast<uint32_t>(id)};
    queue.push(urgency);
    if (queue.top() == urgency) most_urgent_.push(urgency);
  }

  Inputs tensors_of(std::span<const Id> values) {
    inputs_.clear();
    for (const Id value : values)
      inputs_.emplace_back(value == none ? left_out_ : trace_.tensors[value]);
    return std::span<const detail::Borrowed>(inputs_);
  }

  void finish(Id id, Tensor* results) {
    const Call& call = calls_[id];
    for (const Id value : trace_.results(call)) trace_.tensors[value] = std::move(*results++);
    for (const Id input : trace_.inputs(call)) {
      if (input != none && --uses_[input].reads == 0 && !trace_.values[input].is_held)
        trace_.tensors[input] = {};
    }
    for (Id link = tasks_[id].readers; link != none; link = links_[link].next) {
      if (--tasks_[links_[link].reader].waits == 0) make_ready(links_[link].reader);
    }
  }

  void count(const Signature& signature, int64_t calls) {
    if (signature.kind != none && !trace_.signatures.kind(signature.kind).joining.shared.empty()) {
      report_.products += calls;
      ++report_.joined_products;
    } else if (calls == 1 && !signature.is_view && signature.mapping == nullptr &&
               !signature.op.as<Fused>()) {
      ++report_.unfused[signature.op->name()];
    }
  }

  void run_alone(Id id) {
    const Call& call = calls_[id];
    const Signature& signature = trace_.signature(call);
    modes.grad_enabled = signature.is_recorded;
    Op::Results results;
    apply_into(signature.op, tensors_of(trace_.inputs(call)), results);
    for (size_t i = 0; i < results.size() && !signature.is_view; ++i)
      impl(results[i]).storage->is_private = !uses_[trace_.results(call)[i]].is_seen;
    count(signature, 1);
    finish(id, results.begin());
  }

  void run_group(Queue& queue) {
    // More rows than this run no faster, and fall out of the cache before they are used.
    constexpr int64_t enough_rows = 128, enough_elements = 1 << 16;
    members_.clear();
    for (int64_t rows = 0, elements = 0;
         !queue.empty() && (rows < enough_rows || elements < enough_elements); queue.pop()) {
      const Call& call = calls_[members_.emplace_back(queue.top().call())];
      rows += trace_.signature(call).rows;
      elements += trace_.form(trace_.results(call)[0]).numel;
    }
    if (!queue.empty()) most_urgent_.push(queue.top());
    if (members_.size() == 1) return run_alone(members_[0]);

    const Signature& signature = trace_.signature(calls_[members_[0]]);
    const Kind& kind = trace_.signatures.kind(signature.kind);
    JoinedCall joined{kind.joining.op, kind.joining.broadcasts, members_.size(), {}};
    values_.clear();
    for (Id i = 0; i < signature.inputs; ++i) {
      const auto input = [&](Id member) { return trace_.inputs(calls_[member])[i]; };
      const Id first = input(members_[0]);
      // What broadcasts need not be copied for each call, so long as one input gives the rows.
      const bool gives_rows = i + 1 == signature.inputs && values_.size() == static_cast<size_t>(i);
      const bool is_shared =
          kind.rows[i] == none ||
          (joined.broadcasts && !gives_rows && trace_.form(first).shape.size() <= 1 &&
           std::ranges::all_of(members_, [&](Id member) { return input(member) == first; }));
      joined.arguments.push_back({is_shared, values_.size(),
                                  is_shared ? Dims{} : trace_.signatures.form(kind.rows[i]).shape});
      for (const Id member : std::span(members_).first(is_shared ? 1 : members_.size()))
        values_.push_back(input(member));
    }
    results_.clear();
    for (const Id member : members_) {
      for (const Id value : trace_.results(calls_[member]))
        results_.push_back({&trace_.form(value).shape, uses_[value].is_seen});
    }
    modes.grad_enabled = signature.is_recorded;
    std::vector<Tensor> results = run_joined(std::move(joined), tensors_of(values_), results_);
    count(signature, std::ssize(members_));
    for (size_t i = 0; i < members_.size(); ++i)
      finish(members_[i], &results[i * signature.results]);
  }

  Trace& trace_;
  List<Call> calls_;
  FusionReport& report_;
  List<Task> tasks_ = List<Task>(calls_.size());
  List<Use> uses_ = List<Use>(trace_.values.size());
  List<Link> links_;

  /// The ready calls: those that cannot join, each group's, and the first of each group's.
  List<Id> alone_;
  std::deque<Queue> groups_;
  Queue most_urgent_;
  Numbering group_numbers_;
  std::vector<const Call*> group_members_;

  /// The call that is being run.
  std::vector<Id> members_;
  std::vector<Id> values_;
  std::vector<detail::Borrowed> inputs_;
  std::vector<JoinedCall::Result> results_;
  const Tensor left_out_;
};

}  // namespace

void run_calls(Trace& trace, List<Call> calls, FusionReport& report) {
  Schedule(trace, std::move(calls), report).run();
}

}  // namespace spool::batching
