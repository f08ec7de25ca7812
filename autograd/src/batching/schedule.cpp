// The order of the calls. One that cannot join runs as soon as it is ready. Of the rest, the one
// with the longest way still to go runs next, together with the ready calls that can join it. So
// samples advance together, and what does not depend on a state runs many steps at a time.
#include <algorithm>
#include <bit>
#include <numeric>
#include <queue>

#include "batching/runner.hpp"

namespace spool::batching {
namespace {

/// A stable counting sort.
List<Call> by_level(const List<Call>& calls) {
  List<Id> starts(std::ranges::max(calls, {}, &Call::level).level + 2);
  for (const Call& call : calls) ++starts[call.level + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  List<Call> sorted(calls.size());
  for (const Call& call : calls) sorted[starts[call.level]++] = call;
  return sorted;
}

class Schedule {
 public:
  Schedule(Trace& trace, const List<Call>& calls, FusionReport& report)
      : trace_(trace), calls_(by_level(calls)), runner_(trace, calls_, report) {
    link();
    assign_groups();
  }

  void run() {
    for (Id id = 0; id < std::ssize(calls_); ++id) {
      if (tasks_[id].waits == 0) make_ready(id);
    }
    for (size_t next = 0; next < alone_.size() || !ready_groups_.empty();) {
      members_.clear();
      const Kind* kind = nullptr;
      if (next < alone_.size()) {
        members_.push_back(&calls_[alone_[next++]]);
      } else {
        const auto [height, number] = ready_groups_.top();
        ready_groups_.pop();
        if (groups_[number].height != height) continue;  // it has been queued again since
        take_members(number);
        kind = groups_[number].kind;
      }
      runner_.run(kind, members_);
      for (const Call* call : members_) {
        for (Id link = tasks_[call - calls_.data()].readers; link != none;
             link = links_[link].next) {
          if (--tasks_[links_[link].reader].waits == 0) make_ready(links_[link].reader);
        }
      }
    }
  }

 private:
  struct Task {
    /// How many of its inputs are not computed yet.
    Id waits = 0;
    /// How many calls lie on the longest way from it to the end.
    Id height = 0;
    /// The last level at which it holds up nothing.
    Id due = INT32_MAX;
    /// The first link to a call that reads it.
    Id readers = none;
    Id group = none;
  };
  struct Link {
    Id reader;
    Id next;
  };
  /// Calls that can join.
  struct Group {
    const Kind* kind;
    const Call* example;
    /// A bit for each sample that makes one, or for each few if there are many.
    uint64_t samples = 0;
    /// Those that are ready. Each is its `due` and its number. Those from `taken` to `sorted` are
    /// in order.
    std::vector<std::pair<Id, Id>> ready{};
    size_t taken = 0;
    size_t sorted = 0;
    /// What it is queued under, or -1.
    Id height = -1;
  };

  void link() {
    List<Id> makers(trace_.values.size(), none);
    for (Id id = 0; id < std::ssize(calls_); ++id) {
      for (const Id result : trace_.results(calls_[id])) makers[result] = id;
    }
    for (Id id = static_cast<Id>(calls_.size()); id-- > 0;) {
      Task& task = tasks_[id];
      for (const Id input : trace_.inputs(calls_[id])) {
        if (input == none || makers[trace_.holder(input)] == none) continue;
        Task& maker = tasks_[makers[trace_.holder(input)]];
        links_.push_back({id, std::exchange(maker.readers, static_cast<Id>(links_.size()))});
        maker.height = std::max(maker.height, task.height + 1);
        maker.due = std::min(maker.due, calls_[id].level - 1);
        ++task.waits;
      }
    }
  }

  Id group_of(const Call& call, const Kind& kind) {
    const auto shared = [&](const Call& of, size_t i) {
      return runner_.must_share(kind, of, i) ? trace_.inputs(of)[i] : none;
    };
    const size_t inputs = kind.rows.size();
    Hash hash = Hash() << &kind;
    for (size_t i = 0; i < inputs; ++i) hash << shared(call, i);
    const auto [number, is_new] = group_numbers_.find_or_add(hash, [&](Id other) {
      bool is_same = groups_[other].kind == &kind;
      for (size_t i = 0; i < inputs && is_same; ++i)
        is_same = shared(call, i) == shared(*groups_[other].example, i);
      return is_same;
    });
    if (is_new) groups_.push_back({&kind, &call});
    return number;
  }

  /// A call joins the uneven way if its shared input is one sample's own; or, if it has none, if
  /// few samples have its sizes.
  void assign_groups() {
    uint64_t samples = 0;
    for (size_t id = 0; const Call& call : calls_) {
      Id& group = tasks_[id++].group;
      if (!runner_.may_join(call)) continue;
      group = group_of(call, *call.signature->kind);
      samples |= groups_[group].samples |= uint64_t{1} << (call.sample & 63);
    }
    for (size_t id = 0; const Call& call : calls_) {
      Id& group = tasks_[id++].group;
      if (group == none || call.signature->uneven == nullptr) continue;
      const int most =
          groups_[group].kind->shared.empty() ? std::max(std::popcount(samples) / 4, 1) : 1;
      if (std::popcount(groups_[group].samples) <= most && std::popcount(samples) > 1)
        group = group_of(call, *call.signature->uneven);
    }
  }

  void make_ready(Id id) {
    if (calls_[id].is_unchecked) runner_.check(calls_[id]);
    const Task& task = tasks_[id];
    if (task.group == none) return alone_.push_back(id);
    Group& group = groups_[task.group];
    group.ready.emplace_back(task.due, id);
    if (task.height > group.height) ready_groups_.emplace(group.height = task.height, task.group);
  }

  /// Takes the calls that are due first. Their results then lie in the order that they are read in.
  void take_members(Id number) {
    // More rows than this run no faster, and fall out of the cache before they are used.
    constexpr int64_t most_rows = 128, most_elements = 1 << 14;
    auto& [kind, example, samples, ready, taken, sorted, height] = groups_[number];
    const auto newcomers = ready.begin() + static_cast<ptrdiff_t>(sorted);
    std::sort(newcomers, ready.end());
    if (taken < sorted && sorted < ready.size()) {
      decltype(Group::ready) merged(ready.size() - taken);
      std::merge(ready.begin() + static_cast<ptrdiff_t>(taken), newcomers, newcomers, ready.end(),
                 merged.begin());
      ready = std::move(merged);
      taken = 0;
    }
    for (int64_t rows = 0, elements = 0; taken < ready.size(); ++taken) {
      const Call& call = calls_[ready[taken].second];
      rows += call.signature->rows;
      elements += call.signature->result_forms()[0]->numel;
      const bool can_wait = !members_.empty() && ready[taken].first > ready[taken - 1].first;
      if (can_wait && kind->way != Joining::Way::Segments && rows > most_rows &&
          elements > most_elements)
        break;
      members_.push_back(&call);
    }
    height = -1;
    for (size_t i = taken; i < std::min(ready.size(), taken + members_.size()); ++i)
      height = std::max(height, tasks_[ready[i].second].height);
    if (height >= 0) {
      ready_groups_.emplace(height, number);
    } else {
      ready.clear();
      taken = 0;
    }
    sorted = ready.size();
  }

  Trace& trace_;
  List<Call> calls_;
  Runner runner_;
  List<Task> tasks_ = List<Task>(calls_.size());
  List<Link> links_;

  List<Id> alone_;
  std::vector<Group> groups_;
  Numbering group_numbers_;
  /// The groups that have ready calls, by the greatest height among those.
  std::priority_queue<std::pair<Id, Id>> ready_groups_;
  std::vector<const Call*> members_;
};

}  // namespace

void run_calls(Trace& trace, const List<Call>& calls, FusionReport& report) {
  Schedule(trace, calls, report).run();
}

}  // namespace spool::batching
