#include "batching/joined.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "batching/formula.hpp"
#include "higher_order/twin.hpp"
#include "shares/sum.hpp"
#include "tensor/modes.hpp"

namespace spool::batching {
namespace {

/// Tensors to join, each with the shape that it is broadcast to.
class Pieces {
 public:
  void add(const Tensor& x, int64_t numel, const Dims* broadcast = nullptr) {
    const TensorImpl& t = impl(x);
    pieces_.push_back(t.contiguous && t.numel == numel
                          ? &x
                          : &copies_.emplace_back(
                                raw::clone(broadcast != nullptr ? raw::expand(x, *broadcast) : x)));
    numel_ += numel;
  }

  /// Their rows, one after another. With `may_view`, pieces that lie so already are not copied.
  Tensor joined(const Dims& row, bool may_view) const {
    const Dims shape = Dims{numel_ / row.product()}.followed_by(row);
    const TensorImpl& first = impl(*pieces_[0]);
    const int64_t size = element_size(first.dtype);
    for (const std::byte* next = first.data; const Tensor* piece : pieces_) {
      const TensorImpl& t = impl(*piece);
      may_view = may_view && t.data == next && t.storage == first.storage;
      if (!may_view) break;
      next += t.numel * size;
    }
    if (may_view) return raw::view(*pieces_[0], {shape, row_major_strides(shape)});
    Tensor whole = empty(shape, first.dtype);
    impl(whole).storage->is_private = true;
    for (std::byte* next = impl(whole).data; const Tensor* piece : pieces_)
      next = std::copy_n(impl(*piece).data, impl(*piece).numel * size, next);
    return whole;
  }

 private:
  std::vector<const Tensor*> pieces_;
  std::deque<Tensor> copies_;
  int64_t numel_ = 0;
};

/// Cuts a contiguous tensor into views, one after another.
class Cutter {
 public:
  explicit Cutter(Tensor whole) : whole_(raw::contiguous(whole)) {}

  Tensor next(const Dims& shape) {
    if (shape != part_.shape) part_ = {shape, row_major_strides(shape), part_.offset};
    Tensor piece = raw::view(whole_, part_);
    part_.offset += impl(piece).numel;
    return piece;
  }

 private:
  Tensor whole_;
  raw::View part_;
};

/// The shape that a call's input takes when it is joined.
Dims piece_shape(const JoinedCall& joined, const JoinedCall::Argument& argument, const Dims& input,
                 const Dims& result) {
  if (!joined.broadcasts || result.empty()) return input;
  return result.with(result.size() - 1, argument.row[0]);
}

/// Runs the op on joined inputs. Those get a history of their own, so it is recorded apart.
std::vector<Tensor> run_apart(const Op& op, const std::vector<Tensor>& inputs, bool is_recorded) {
  const ModesScope scope({.grad_enabled = is_recorded});
  return autograd::apply_all(op, inputs);
}

std::shared_ptr<Entry> entry_of(const std::vector<Tensor>& results) {
  const auto recorded = std::ranges::find_if(results, &Tensor::requires_grad);
  return recorded == results.end() ? nullptr : impl(*recorded).history.entry;
}

/// The op of a joined call's entry. It saves the joined inputs, one for each argument.
struct Joined {
  struct State {
    JoinedCall joined;
    /// What the op recorded when it ran on all the calls.
    std::shared_ptr<Entry> whole;
  };
  const char* name;
  std::shared_ptr<const State> state;

  // A call that no gradient reached must add nothing, not even 0 × NaN. So calls are differentiated
  // together only if the same of their results were reached.
  Gradients derivative(const Backward& b) const {
    if (is_grad_enabled()) return differentiate_twin(b, [&] { return one_by_one(*b.entry()); });
    const size_t results = state->whole->outputs.size();
    std::map<uint64_t, std::vector<size_t>> calls_by_reach;
    for (size_t call = 0; call < state->joined.calls; ++call) {
      uint64_t reach = 0;
      for (size_t k = 0; k < results; ++k) reach |= uint64_t{b.has_grad(call * results + k)} << k;
      if (reach != 0) calls_by_reach[reach].push_back(call);
    }
    Gradients shares(b.inputs());
    for (const auto& [reach, calls] : calls_by_reach) differentiate(b, calls, shares);
    return shares;
  }

  void settings(autograd::Settings& list) const {
    state->joined.op->settings(list);
    list.add("calls", state->joined.calls);
  }

  Dims piece(const Entry& entry, const JoinedCall::Argument& argument, size_t call) const {
    return piece_shape(state->joined, argument, entry.inputs[argument.first + call].shape,
                       entry.outputs[call * state->whole->outputs.size()].shape);
  }

  /// Each call's piece of one saved input.
  std::vector<Tensor> saved_pieces(const Entry& entry, size_t argument) const {
    std::vector<Tensor> pieces;
    Cutter cutter(entry.saved[argument].tensor);
    for (size_t call = 0; call < state->joined.calls; ++call)
      pieces.push_back(cutter.next(piece(entry, state->joined.arguments[argument], call)));
    return pieces;
  }

  /// What the op records when it runs on only some of the calls.
  std::shared_ptr<Entry> run_again(const Entry& entry, std::span<const size_t> calls) const {
    std::vector<Tensor> inputs;
    for (const JoinedCall::Argument& argument : state->joined.arguments) {
      const size_t i = inputs.size();
      Tensor& input = inputs.emplace_back(entry.saved[i].tensor);
      if (argument.is_shared) continue;
      const std::vector<Tensor> all = saved_pieces(entry, i);
      Pieces pieces;
      for (const size_t call : calls) pieces.add(all[call], all[call].numel());
      input = pieces.joined(argument.row, true);
      if (state->whole->inputs[i].edge.entry) make_leaf(input);
    }
    return entry_of(run_apart(state->joined.op, inputs, true));
  }

  void differentiate(const Backward& b, std::span<const size_t> calls, Gradients& shares) const {
    const Entry& entry = *b.entry();
    const JoinedCall& joined = state->joined;
    const std::shared_ptr<Entry> inner =
        calls.size() == joined.calls ? state->whole : run_again(entry, calls);
    const size_t results = inner->outputs.size();
    std::vector<Tensor> gradients(results);
    for (size_t k = 0; k < results; ++k) {
      if (!b.has_grad(calls[0] * results + k)) continue;
      Pieces pieces;
      for (const size_t call : calls)
        pieces.add(b.grad(call * results + k), b.grad(call * results + k).numel());
      gradients[k] = pieces.joined(inner->outputs[k].shape.from(1), true);
    }
    std::vector<uint8_t> needed;
    for (const JoinedCall::Argument& argument : joined.arguments) {
      needed.push_back(std::ranges::any_of(calls, [&](size_t call) {
        return b.needs(argument.first + (argument.is_shared ? 0 : call));
      }));
    }
    Gradients given = inner->op->derivative(Backward(inner, gradients, needed, b.retains_graph()));
    require(given.size() == needed.size(), "{}: the derivative gave {} gradients for {} inputs",
            name, given.size(), needed.size());

    for (size_t i = 0; i < given.size(); ++i) {
      if (needed[i] == 0 || !given[i].values.defined()) continue;
      const JoinedCall::Argument& argument = joined.arguments[i];
      const Input& input = inner->inputs[i];
      check_share(name, i, input.shape, input.dtype, given[i]);
      if (!argument.is_shared) {
        Cutter cutter(whole_of(std::move(given[i]), input.shape));
        for (const size_t call : calls)
          shares[argument.first + call] = cutter.next(piece(entry, argument, call));
        continue;
      }
      Gradient& share = shares[argument.first];
      share = !share.values.defined() ? std::move(given[i])
                                      : whole_of(std::move(share), input.shape) +
                                            whole_of(std::move(given[i]), input.shape);
    }
  }

  /// The twin: each call alone, by ordinary ops.
  std::vector<Tensor> one_by_one(const Entry& entry) const {
    const JoinedCall& joined = state->joined;
    std::vector<std::vector<Tensor>> inputs(joined.calls);
    for (size_t i = 0; const JoinedCall::Argument& argument : joined.arguments) {
      const std::vector<Tensor> pieces = argument.is_shared
                                             ? std::vector(joined.calls, entry.saved[i].tensor)
                                             : saved_pieces(entry, i);
      for (size_t call = 0; call < joined.calls; ++call) {
        inputs[call].push_back(argument.is_shared
                                   ? pieces[call]
                                   : rows_with_history(pieces[call],
                                                       entry.inputs[argument.first + call],
                                                       argument.row));
      }
      ++i;
    }
    std::vector<Tensor> outputs;
    for (const std::vector<Tensor>& x : inputs) {
      for (const Tensor& y : autograd::apply_all(joined.op, x))
        outputs.push_back(reshape(y, entry.outputs[outputs.size()].shape));
    }
    return outputs;
  }

  /// `piece` as rows that were computed from `input`, which was broadcast to it.
  static Tensor rows_with_history(const Tensor& piece, const Input& input, const Dims& row) {
    const TensorImpl& t = impl(piece);
    const Tensor x =
        raw::view(piece, {input.shape, t.strides.from(t.shape.size() - input.shape.size())});
    if (input.edge.entry) set_history(x, input.edge);
    return reshape(expand(x, t.shape), Dims{-1}.followed_by(row)).contiguous();
  }
};

}  // namespace

std::vector<Tensor> run_joined(JoinedCall call, Inputs inputs,
                               std::span<const JoinedCall::Result> results) {
  detail::Recorder recorder(call.op->name(), inputs, Author::Spool);
  const size_t results_of_one = results.size() / call.calls;
  std::vector<Tensor> joined;
  for (const JoinedCall::Argument& argument : call.arguments) {
    if (argument.is_shared) {
      joined.push_back(inputs[argument.first]);
      continue;
    }
    Pieces pieces;
    bool needs_grad = false;
    for (size_t i = 0; i < call.calls; ++i) {
      const Tensor& x = inputs[argument.first + i];
      const Dims shape =
          piece_shape(call, argument, impl(x).shape, *results[i * results_of_one].shape);
      pieces.add(x, shape.product(), &shape);
      needs_grad = needs_grad || impl(x).requires_grad;
    }
    joined.push_back(pieces.joined(argument.row, impl(inputs[argument.first]).storage->is_private));
    if (needs_grad && recorder.recording()) make_leaf(joined.back());
  }

  const std::vector<Tensor> wholes = run_apart(call.op, joined, recorder.recording());
  require(wholes.size() == results_of_one, "{}: joined calls gave {} results, and not {}",
          call.op->name(), wholes.size(), results_of_one);
  std::vector<Tensor> outputs(results.size());
  for (size_t k = 0; k < wholes.size(); ++k) {
    int64_t numel = 0;
    for (size_t i = k; i < results.size(); i += wholes.size()) numel += results[i].shape->product();
    require(numel == wholes[k].numel(), "{}: joined calls gave shape {}, but have {} elements",
            call.op->name(), wholes[k].shape(), numel);
    impl(wholes[k]).storage->is_private = true;
    Cutter cutter(wholes[k]);
    for (size_t i = k; i < results.size(); i += wholes.size()) {
      outputs[i] = cutter.next(*results[i].shape);
      if (results[i].is_seen) outputs[i] = raw::clone(outputs[i]);
    }
  }

  std::shared_ptr<Entry> whole = entry_of(wholes);
  if (whole) {
    const auto is_saved = [](const Tensor& x, std::span<const Tensor> among) {
      return std::ranges::any_of(
          among, [&](const Tensor& y) { return y.defined() && impl(y).data == impl(x).data; });
    };
    std::vector<Tensor> inner;
    for (const Saved& saved : whole->saved) {
      if (saved.tensor.defined()) inner.push_back(saved.tensor);
    }
    for (const Tensor& x : joined)
      recorder.save(x.defined() && is_saved(x, inner) ? x : for_running_again(x));
    for (const Tensor& x : inner) {
      if (!is_saved(x, joined)) recorder.save(x);
    }
  }
  const char* const name = call.op->name();
  recorder.finish(Op(Joined{name, std::make_shared<Joined::State>(
                                      Joined::State{std::move(call), std::move(whole)})},
                     Author::Spool),
                  outputs);
  return outputs;
}

}  // namespace spool::batching
