#include "batching/runner.hpp"

#include <algorithm>

#include "batching/formula.hpp"
#include "batching/joined.hpp"
#include "tensor/modes.hpp"

namespace spool::batching {
namespace {

/// Runs `f`. An error comes long after the call that it is about, so it names the sample.
template <class F>
void on_behalf_of(const Call& call, const F& f) {
  try {
    f();
  } catch (const Error& error) {
    if (call.sample == none) throw;
    fail("{} (in sample {} of batched)", detail::Lines{error.what()}, call.sample);
  }
}

}  // namespace

Runner::Runner(Trace& trace, std::span<const Call> calls, FusionReport& report)
    : trace_(trace), report_(report), uses_(trace.values.size()) {
  for (size_t i = 0; i < uses_.size(); ++i) uses_[i].is_seen = trace.values[i].is_held;
  for (Id id = static_cast<Id>(calls.size()); id-- > 0;) {
    const Call& call = calls[id];
    const Kind* kind = call.signature->kind;
    for (const Id input : trace.inputs(call)) {
      if (input == none) continue;
      ++uses_[trace.holder(input)].reads;
      if (kind == nullptr || kind->way != Joining::Way::Stacked) continue;
      const Id sample = call.sample == none ? id : call.sample;
      const Id other = std::exchange(uses_[input].sample, sample);
      uses_[input].is_common = uses_[input].is_common || (other != none && other != sample);
    }
    if (call.signature->is_view && uses_[trace.results(call)[0]].is_seen)
      uses_[trace.holder(trace.inputs(call)[0])].is_seen = true;
  }
}

bool Runner::may_join(const Call& call) const {
  const Signature& signature = *call.signature;
  if (signature.kind == nullptr) return false;
  if (!signature.is_view && !signature.kind->concatenates) return true;
  // A joined view is a copy, which must not be a weight's, and which the user must not see.
  const Id result = trace_.results(call)[0];
  return !uses_[result].is_seen && !trace_.values[result].is_given;
}

void Runner::add_piece(Id value, int64_t repeats) {
  const Id holder = trace_.holder(value);
  pieces_.add(trace_.tensors[holder], uses_[holder].start.value_or(0) + trace_.values[value].start,
              trace_.form(value).numel, repeats);
}

const Tensor& Runner::tensor_of(Id value) {
  if (value == none) return left_out_;
  if (trace_.tensors[value].defined() && !uses_[value].start) return trace_.tensors[value];
  const GradMode whatever_reads_it(true);
  pieces_.clear();
  add_piece(value);
  trace_.tensors[value] = pieces_.joined(trace_.form(value).shape);
  uses_[value].start.reset();
  return trace_.tensors[value];
}

Inputs Runner::tensors_of(const Call& call) {
  inputs_.clear();
  for (const Id value : trace_.inputs(call)) inputs_.emplace_back(tensor_of(value));
  return std::span<const detail::Borrowed>(inputs_);
}

void Runner::check(const Call& call) {
  on_behalf_of(call, [&] { call.signature->op->check(tensors_of(call)); });
}

void Runner::run(const Kind* kind, std::span<const Call* const> calls) {
  modes.grad_enabled = calls[0]->signature->is_recorded;
  if (calls.size() == 1) {
    on_behalf_of(*calls[0], [&] { run_alone(*calls[0]); });
  } else if (kind->concatenates) {
    concatenate(calls);
  } else {
    try {
      run_together(*kind, calls);
    } catch (const Error&) {  // to find out whose fault it is
      for (const Call* call : calls) on_behalf_of(*call, [&] { run_alone(*call); });
      throw;
    }
  }
  count(*calls[0], calls.size());
  for (const Call* call : calls) {
    for (const Id input : trace_.inputs(*call)) {
      const Id holder = input == none ? none : trace_.holder(input);
      if (holder == none || --uses_[holder].reads > 0) continue;
      if (!joins_.empty()) joins_.erase(holder);
      if (holder != input) trace_.tensors[input] = {};
      if (!trace_.values[holder].is_held) trace_.tensors[holder] = {};
    }
  }
}

bool Runner::is_last_read(const Call& call) const {
  const Id value = trace_.inputs(call)[0];
  return value != none && trace_.holder(value) == value && uses_[value].reads == 1 &&
         !trace_.values[value].is_held;
}

void Runner::run_alone(const Call& call) {
  const Signature& signature = *call.signature;
  Op::Results results;
  if (signature.kind != nullptr && signature.kind->concatenates && !signature.is_view) {
    pieces_.clear();
    for (const Id input : trace_.inputs(call)) add_piece(input);
    results.emplace_back(pieces_.copied(signature.op->name(), signature.result_forms()[0]->shape));
  } else {
    const Inputs inputs = tensors_of(call);
    const Spare spare(is_last_read(call) && handle_count(inputs[0]) == 1 ? &peek(inputs[0])
                                                                         : nullptr);
    apply_into(signature.op, inputs, results);
  }
  for (size_t i = 0; const Id value : trace_.results(call)) {
    Tensor& result = trace_.tensors[value] = std::move(results[i++]);
    if (signature.is_view) continue;
    // It was promised as new elements in row-major order, which a composed op need not give.
    if (!result.is_contiguous() || (signature.op->is_composed() && uses_[value].is_seen))
      result = result.clone();
  }
}

void Runner::concatenate(std::span<const Call* const> calls) {
  const Signature& signature = *calls[0]->signature;
  pieces_.clear();
  int64_t numel = 0;
  for (const Call* call : calls) {
    for (const Id input : trace_.inputs(*call)) add_piece(input);
    numel += call->signature->result_forms()[0]->numel;
  }
  const int64_t width = signature.result_forms()[0]->width;
  const Dims shape = numel % width == 0 ? Dims{numel / width, width} : Dims{numel};
  hand_out(calls, 0,
           signature.is_view ? pieces_.joined(shape) : pieces_.copied(signature.op->name(), shape));
}

void Runner::run_together(const Kind& kind, std::span<const Call* const> calls) {
  using Way = Joining::Way;
  const Signature& signature = *calls[0]->signature;
  const Way way = kind.way;
  JoinedCall joined{kind.op, way == Way::Segments || way == Way::Stacked, calls.size()};
  joined.starts.reserve((signature.inputs + signature.results) * (calls.size() + 1));

  InlineVector<Tensor, 16> inputs;
  for (Id i = 0, shared = 0; i < signature.inputs; ++i) {
    const Id first = trace_.inputs(*calls[0])[i];
    const auto has_the_same = [&](const Call* call) { return trace_.inputs(*call)[i] == first; };
    // What broadcasts need not be repeated for each call, so long as one input gives the rows.
    const bool gives_rows = shared == i && i + 1 == signature.inputs && kind.rows[i] != nullptr;
    if (!gives_rows && (must_share(kind, *calls[0], i) ||
                        (way == Way::Broadcast && trace_.form(first).shape.size() <= 1 &&
                         trace_.form(first).numel == kind.rows[i]->numel &&
                         std::ranges::all_of(calls, has_the_same)))) {
      ++shared;
      inputs.emplace_back(tensor_of(first));
      joined.starts.resize(joined.starts.size() + calls.size() + 1);
      continue;
    }
    const Form& row = *kind.rows[i];
    pieces_.clear();
    joined.starts.push_back(0);
    for (const Call* call : calls) {
      const Id value = trace_.inputs(*call)[i];
      const int64_t numel = trace_.form(value).numel;
      const int64_t rows = &kind == call->signature->kind
                               ? call->signature->rows
                               : call->signature->result_forms()[0]->numel;
      const int64_t repeats = way == Way::Broadcast && numel == row.numel ? rows : 1;
      add_piece(value, repeats);
      joined.starts.push_back(joined.starts.back() + numel * repeats);
    }
    const Dims shape = Dims{joined.starts.back() / row.numel}.followed_by(row.shape);
    inputs.emplace_back(joined.takes_counts ? join_once(calls, i, row, shape)
                                            : pieces_.joined(shape));
  }
  for (Id k = 0; k < signature.results; ++k) {
    joined.starts.push_back(0);
    for (const Call* call : calls)
      joined.starts.push_back(joined.starts.back() + call->signature->result_forms()[k]->numel);
  }
  if (signature.is_recorded && calls[0]->sample != none) {
    joined.samples.reserve(calls.size());
    for (const Call* call : calls) joined.samples.push_back(call->sample);
  }

  Op::Results results;
  run_joined(std::move(joined), inputs, results);
  for (Id k = 0; k < signature.results; ++k) hand_out(calls, k, results[k]);
}

// Samples may read their own large tensors at every step, as a decoder reads its memory. A copy of
// those for each step would take far more memory than the plain loop does.
Tensor Runner::join_once(std::span<const Call* const> calls, Id input, const Form& row,
                         const Dims& shape) {
  const Id holder = trace_.holder(trace_.inputs(*calls[0])[input]);
  if (uses_[holder].reads == 1 && !joins_.contains(holder)) return pieces_.joined(shape);
  std::vector<Id> values;
  values.reserve(calls.size());
  for (const Call* call : calls) values.push_back(trace_.inputs(*call)[input]);
  Join& join = joins_[holder];
  if (join.values != values || join.row != &row || join.is_recorded != modes.grad_enabled)
    join = {std::move(values), &row, modes.grad_enabled, pieces_.joined(shape)};
  return join.tensor;
}

void Runner::hand_out(std::span<const Call* const> calls, Id result, const Tensor& whole) {
  parts_.clear();
  for (int64_t start = 0; const Call* call : calls) {
    const Id value = trace_.results(*call)[result];
    if (uses_[value].is_seen) {
      parts_.push_back({start, &trace_.form(value).shape});
    } else if (uses_[value].reads > 0) {
      trace_.tensors[value] = whole;
      uses_[value].start = start;
    }
    start += trace_.form(value).numel;
  }
  if (parts_.empty()) return;
  std::vector<Tensor> own = split_off(whole, parts_);
  for (size_t i = 0; const Call* call : calls) {
    const Id value = trace_.results(*call)[result];
    if (uses_[value].is_seen) trace_.tensors[value] = std::move(own[i++]);
  }
}

void Runner::count(const Call& call, size_t calls) {
  const Signature& signature = *call.signature;
  if (signature.kind != nullptr && !signature.kind->shared.empty()) {
    report_.products += static_cast<int64_t>(calls);
    ++report_.joined_products;
  }
  if (calls == 1 && modes.observers != nullptr && !signature.is_view &&
      !(signature.kind != nullptr && signature.kind->concatenates) &&
      signature.mapping == nullptr && signature.op.as<Fused>() == nullptr) {
    ++report_.unfused[signature.op->name()];
    report_.reasons[signature.op->name()] =
        signature.kind == nullptr ? "as calls like these do not join" : "as no like call was ready";
  }
}

}  // namespace spool::batching
