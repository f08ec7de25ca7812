#include "batching/joined.hpp"

#include <algorithm>
#include <numeric>

#include "batching/pieces.hpp"
#include "calls/users_op.hpp"
#include "higher_order/gradients.hpp"
#include "spool/autograd/creation.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "tensor/raw.hpp"

namespace spool::batching {
namespace {

std::vector<size_t> all_calls(const JoinedCall& joined) {
  std::vector<size_t> calls(joined.calls);
  std::iota(calls.begin(), calls.end(), 0);
  return calls;
}

/// The extra input: how many rows each of `calls` has in each input.
Tensor counts_of(const JoinedCall& joined, std::span<const Tensor> inputs,
                 std::span<const size_t> calls) {
  Tensor counts = zeros({std::ssize(inputs), std::ssize(calls)}, DType::Int64);
  int64_t* const count = out(counts);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (joined.is_shared(i)) continue;
    const int64_t row = inputs[i].numel() / inputs[i].size(0);
    for (size_t k = 0; const size_t call : calls)
      count[i * calls.size() + k++] = (joined.start(i, call + 1) - joined.start(i, call)) / row;
  }
  return counts;
}

struct Record {
  JoinedCall joined;
  /// To run the op again on some of the calls, with their storages' versions. These are not saved
  /// tensors, since most passes never read them, and then they may have been written to.
  std::vector<Tensor> inputs{};
  std::vector<uint64_t> versions{};
  /// A composed op is recorded on a tape of its own, which goes from these leaves to these results.
  std::vector<Edge> leaves{};
  std::vector<Edge> results{};
};

/// The op of a joined call's entry.
struct Joined {
  const char* name;
  std::shared_ptr<const Record> record;

  // A call that no gradient reached must add nothing, not even 0 × NaN. So calls are differentiated
  // together only if the same of their results were reached, which is usually so for all of them.
  Gradients derivative(const Backward& b) const {
    const Op& op = record->joined.op;
    const std::vector<uint64_t> reach = reach_of_calls(b);
    const bool is_even = std::ranges::adjacent_find(reach, std::not_equal_to()) == reach.end();
    if (is_even && !op->is_composed()) return op->derivative(b);
    if (is_even && !is_grad_enabled()) return through_own_tape(b);

    std::map<uint64_t, std::vector<size_t>> calls_by_reach;
    for (size_t call = 0; call < record->joined.calls; ++call)
      calls_by_reach[reach.empty() ? UINT64_MAX : reach[call]].push_back(call);
    calls_by_reach.erase(0);
    const bool create_graph = is_grad_enabled();
    const ModesScope recording({.observers = modes.observers});
    Pass pass{.floor = next_position(), .retain_graph = create_graph, .create_graph = create_graph};
    for (size_t i = 0; i < b.inputs(); ++i)
      pass.targets.push_back(b.needs(i) ? b.entry()->inputs[i].edge : Edge{});
    for (const auto& [results, calls] : calls_by_reach) run_again(b, calls, results, pass);
    return shares_at_targets(std::move(pass));
  }

  void settings(autograd::Settings& list) const {
    record->joined.op->settings(list);
    list.add("calls", record->joined.calls);
    std::vector<Id> samples = record->joined.samples;
    std::ranges::sort(samples);
    samples.erase(std::unique(samples.begin(), samples.end()), samples.end());
    for (const Id sample : samples) list.add("samples", sample);
  }

  std::string formula(size_t input) const { return record->joined.op->formula(input); }

  /// For each call, a bit for each of its results that a gradient reached. None, if all are alike.
  std::vector<uint64_t> reach_of_calls(const Backward& b) const {
    const JoinedCall& joined = record->joined;
    const size_t results = b.gradients().size();
    if (b.sums() == nullptr ||
        std::none_of(b.sums(), b.sums() + results, std::mem_fn(&GradientSum::is_partial)))
      return {};
    std::vector<uint64_t> reach(joined.calls);
    for (size_t k = 0, tensor = record->inputs.size(); k < results; ++k, ++tensor) {
      if (!b.has_grad(k)) continue;
      const std::vector<Stretch> reached =
          b.sums()[k].is_partial() ? b.sums()[k].reached() : std::vector{Stretch{0, INT64_MAX}};
      auto next = reached.begin();
      for (size_t call = 0; call < joined.calls; ++call) {
        while (next != reached.end() && next->end <= joined.start(tensor, call)) ++next;
        if (next != reached.end() && next->begin < joined.start(tensor, call + 1))
          reach[call] |= uint64_t{1} << k;
      }
    }
    return reach;
  }

  Gradients through_own_tape(const Backward& b) const {
    Pass pass{.retain_graph = b.retains_graph()};
    for (size_t i = 0; i < b.inputs(); ++i)
      pass.targets.push_back(b.needs(i) ? record->leaves[i] : Edge{});
    for (size_t k = 0; k < record->results.size(); ++k) {
      if (!b.has_grad(k) || !record->results[k].entry) continue;
      pass.roots.push_back(record->results[k]);
      pass.seeds.push_back(b.grad(k));
    }
    return shares_at_targets(std::move(pass));
  }

  /// Runs the op on those calls alone, and starts `pass` at the results that were reached.
  void run_again(const Backward& b, std::span<const size_t> calls, uint64_t reached,
                 Pass& pass) const {
    const JoinedCall& joined = record->joined;
    const auto part_of = [&](const Tensor& whole, size_t tensor, const Dims& row) {
      Pieces pieces;
      int64_t numel = 0;
      for (const size_t call : calls) {
        const int64_t start = joined.start(tensor, call),
                      count = joined.start(tensor, call + 1) - start;
        pieces.add(whole, start, count);
        numel += count;
      }
      return pieces.joined(Dims{numel / row.product()}.followed_by(row));
    };
    std::vector<Tensor> inputs;
    for (size_t i = 0; const Tensor& x : record->inputs) {
      if (x.defined()) {
        require(impl(x).storage->version == record->versions[i],
                "backward: a tensor of shape {} that joined calls of {} read has been written to "
                "since. Call backward() before the write",
                impl(x).shape, name);
      }
      inputs.push_back(joined.is_shared(i) ? x : part_of(x, i, x.shape().from(1)));
      ++i;
    }
    if (joined.takes_counts) inputs.push_back(counts_of(joined, record->inputs, calls));
    for (size_t k = 0; const Tensor& y : autograd::apply_all(joined.op, inputs)) {
      if ((reached >> k) % 2 == 1 && b.has_grad(k) && y.requires_grad()) {
        const GradMode as_in_the_pass(pass.create_graph);
        pass.add_root(name, y,
                      part_of(b.grad(k), record->inputs.size() + k, {}).reshape(y.shape()));
      }
      ++k;
    }
  }
};

void compose_apart(Record& record, Inputs inputs, bool is_recorded, Op::Results& results) {
  std::vector<Tensor> own;
  for (const Tensor& x : inputs) {
    own.push_back(x.defined() ? raw::alias(x) : x);
    if (is_recorded && x.defined() && x.requires_grad()) make_leaf(own.back());
    record.leaves.push_back(x.defined() ? edge_of(own.back()) : Edge{});
  }
  const ModesScope scope({.grad_enabled = is_recorded});
  record.joined.op->compose(own, results);
  for (Tensor& y : results) {
    record.results.push_back(edge_of(y));
    y = raw::alias(y);
  }
}

}  // namespace

void run_joined(JoinedCall call, std::span<const Tensor> inputs, Op::Results& results) {
  const auto record = std::make_shared<Record>(Record{std::move(call)});
  const JoinedCall& joined = record->joined;
  const Op& op = joined.op;
  const Tensor counts =
      joined.takes_counts ? counts_of(joined, inputs, all_calls(joined)) : Tensor{};
  InlineVector<detail::Borrowed, 16> borrowed;
  for (const Tensor& x : inputs) borrowed.emplace_back(x);
  if (joined.takes_counts) borrowed.emplace_back(counts);
  const Inputs all = std::span<const detail::Borrowed>(borrowed);

  detail::Recorder recorder(op->name(), all, op->is_composed() ? Author::Spool : op.author());
  if (op->is_composed()) {
    compose_apart(*record, all, recorder.recording(), results);
  } else {
    op->run(all, recorder, results);
    if (op.author() == Author::User) require_promised_results(op, all, results);
  }
  const size_t promised = joined.starts.size() / (joined.calls + 1) - inputs.size();
  require(results.size() == promised, "{}: joined calls gave {} results, and not {}", op->name(),
          results.size(), promised);
  for (size_t k = 0; k < results.size(); ++k) {
    const int64_t numel = joined.start(inputs.size() + k, joined.calls);
    require(impl(results[k]).numel == numel, "{}: joined calls gave shape {}, but have {} elements",
            op->name(), impl(results[k]).shape, numel);
    if (!impl(results[k]).contiguous) results[k] = raw::clone(results[k]);
  }
  if (recorder.recording()) {
    record->inputs.reserve(inputs.size());
    record->versions.reserve(inputs.size());
    for (const Tensor& x : inputs) {
      record->inputs.push_back(x.defined() ? kept(x) : x);
      record->versions.push_back(x.defined() ? impl(x).storage->version.load() : 0);
    }
  }
  recorder.finish(Op(Joined{op->name(), record}, Author::Spool), results);
}

}  // namespace spool::batching
