// Which calls are still needed, and which elementwise ones become one op.
#include <algorithm>
#include <bit>

#include "batching/formula.hpp"
#include "batching/trace.hpp"

namespace spool::batching {
namespace {

/// A *run* is a set of elementwise calls that read each other's results and have the same rows. It
/// never hides a value that the user holds, so that value's gradient is always on the tape.
class Fuser {
 public:
  Fuser(Trace& trace, Signatures& signatures)
      : trace_(trace),
        signatures_(signatures),
        notes_(trace.calls.size()),
        needs_(trace.values.size()) {}

  List<Call> calls(FusionReport& report) {
    const auto count = static_cast<Id>(trace_.calls.size());
    merge_equal_weights();
    mark_live();
    for (Id id = 0; id < count; ++id) {
      if (notes_[id].is_live) place(id);
    }
    for (Id id = count; id-- > 0;) {
      if (Id& run = notes_[id].run; run != none) run = notes_[run].run;
    }
    for (Id id = count; id-- > 0;) {
      if (notes_[id].is_live) mark_needed(id);
    }

    List<Call> calls;
    for (Id id = 0; id < count; ++id) {
      if (!notes_[id].is_live) continue;
      const Call& call = trace_.calls[id];
      const Signature& signature = *call.signature;
      report.views += signature.is_view ? 1 : 0;
      report.fused += signature.mapping != nullptr ? 1 : 0;
      if (signature.mapping != nullptr) {
        if (notes_[id].run == id) calls.push_back(call_of_run(id));
      } else if (is_needed(call) && !becomes_a_name(call)) {
        calls.push_back(call);
      }
    }
    return calls;
  }

 private:
  /// What an elementwise call reads: a value, from one of its columns on.
  struct Source {
    Id value = none;
    int32_t column = 0;
  };
  struct Notes {
    bool is_live = false;
    /// A later call of the same run; and once all are placed, its last, which stands for it.
    Id run = none;
    /// For that one, the run's size and its first call. `next` links the others, in order.
    Id size = 1;
    Id head = none;
    Id next = none;
    /// Its number within its run.
    Id step = 0;
    std::array<Source, 2> sources{};
  };

  Id maker(Id value) const { return trace_.values[value].maker; }
  Id level_of(Id value) const {
    return maker(value) == none ? 0 : trace_.calls[maker(value)].level;
  }
  bool is_needed(const Call& call) {
    return std::ranges::any_of(trace_.results(call), [&](Id value) { return needs_[value] != 0; });
  }
  Id run_of(Id id) {
    while (notes_[id].run != id) id = notes_[id].run = notes_[notes_[id].run].run;
    return id;
  }
  bool is_made_in(Id value, Id run) {
    return maker(value) != none && notes_[maker(value)].run == run;
  }

  /// A call is live if it leads to a held value. So is one that may still have to throw.
  void mark_live() {
    for (size_t i = 0; i < needs_.size(); ++i) needs_[i] = trace_.values[i].is_held ? 1 : 0;
    for (size_t id = notes_.size(); id-- > 0;) {
      const Call& call = trace_.calls[id];
      notes_[id].is_live = notes_[id].is_live || call.is_unchecked || is_needed(call);
      if (call.is_unchecked) needs_[trace_.results(call)[0]] = 1;
      if (!notes_[id].is_live) continue;
      for (const Id input : trace_.inputs(call)) {
        if (input != none && maker(input) != none) notes_[maker(input)].is_live = true;
      }
    }
  }

  /// The view that makes `value`, if nobody can tell when it is looked through.
  const Call* hidden_view(Id value) const {
    if (maker(value) == none || trace_.values[value].is_held) return nullptr;
    const Call& call = trace_.calls[maker(value)];
    return call.signature->is_view && call.signature->inputs == 1 ? &call : nullptr;
  }

  /// A view of neighbouring elements need not run, since its readers can find those themselves.
  bool becomes_a_name(const Call& call) {
    if (!call.signature->start) return false;
    const Id input = trace_.inputs(call)[0];
    Value& view = trace_.values[trace_.results(call)[0]];
    if (view.is_held || view.needs_grad != trace_.values[input].needs_grad) return false;
    view.base = trace_.holder(input);
    view.start = trace_.values[input].start + *call.signature->start;
    return true;
  }

  /// Lets calls that must share an input have the very same value there, if their inputs are equal:
  /// such as each sample's own `w.t()`, or its own constant.
  void merge_equal_weights() {
    for (const Call& call : trace_.calls) {
      const Kind* kind = call.signature->kind;
      if (kind == nullptr || (kind->shared.empty() && kind->way != Joining::Way::Stacked)) continue;
      for (size_t i = 0; Id & input : trace_.inputs(call)) {
        if (kind->rows[i++] == nullptr || kind->way == Joining::Way::Stacked)
          input = first_equal(input);
      }
    }
  }

  /// The first value that is made in the same way from the same given ones, in a few steps.
  Id first_equal(Id value) {
    if (value == none || trace_.values[value].depth == Value::deep || trace_.values[value].is_held)
      return value;
    if (maker(value) == none && trace_.values[value].needs_grad) return value;
    if (equals_.empty()) equals_.assign(trace_.values.size(), none);
    if (equals_[value] != none) return equals_[value];
    if (maker(value) == none) return equals_[value] = first_equal_constant(value);
    const Call& call = trace_.calls[maker(value)];
    if (call.signature->results > 1 || call.signature->inputs > 3 ||
        call.signature->op.author() != Author::Spool)
      return value;
    std::pair<const Signature*, std::array<Id, 3>> recipe{call.signature, {}};
    for (size_t i = 0; const Id input : trace_.inputs(call))
      recipe.second[i++] = first_equal(input);
    return equals_[value] = recipes_.try_emplace(recipe, value).first->second;
  }

  /// One that the user still holds stands only for itself, since it may yet be written to.
  Id first_equal_constant(Id value) {
    const TensorImpl& t = impl(trace_.tensors[value]);
    if (!t.contiguous || t.numel == 0 || t.storage.use_count() > t.storage->kept) return value;
    const std::string_view bytes(reinterpret_cast<const char*>(t.data),
                                 t.numel * element_size(t.dtype));
    return constants_.try_emplace({trace_.values[value].form, bytes}, value).first->second;
  }

  Source source_of(Id value, const Call& reader, int64_t width) {
    Source source{value};
    if (trace_.form(value).width != width) return source;
    while (const Call* view = hidden_view(source.value)) {
      const Signature& signature = *view->signature;
      if (!signature.column || signature.is_recorded != reader.signature->is_recorded) break;
      source = {trace_.inputs(*view)[0], source.column + static_cast<int32_t>(*signature.column)};
    }
    return source;
  }

  /// Sets a call's level, and puts an elementwise one in the run of what it reads, if it can.
  void place(Id id) {
    Call& call = trace_.calls[id];
    const Signature& signature = *call.signature;
    const std::span<Id> inputs = trace_.inputs(call);
    if (signature.mapping == nullptr) {
      for (const Id input : inputs) {
        if (input != none) call.level = std::max(call.level, level_of(input) + 1);
      }
      return;
    }

    const Form& result = trace_.form(trace_.results(call)[0]);
    Notes& notes = notes_[id];
    notes.run = id;
    std::array<Id, 2> runs{none, none};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Id value = (notes.sources[i] = source_of(inputs[i], call, result.width)).value;
      const bool fuses = maker(value) != none && notes_[maker(value)].run != none &&
                         !trace_.values[value].is_held && trace_.form(value).rows == result.rows &&
                         trace_.form(inputs[i]).width == result.width &&
                         trace_.values[value].needs_grad == signature.is_recorded;
      if (fuses) runs[i] = run_of(maker(value));
      call.level = std::max(call.level, level_of(value) + (fuses ? 0 : 1));
    }
    if (runs[0] == runs[1]) runs[1] = none;
    size_t size = 1;
    for (Id& run : runs) {
      if (run != none && trace_.calls[run].level < call.level) run = none;
      if (run != none) size += notes_[run].size;
    }
    if (size > Formula::most_steps) return void(++call.level);
    for (const Id run : runs) {
      if (run != none) notes_[run].run = id;
    }
    notes.size = static_cast<Id>(size);
  }

  /// Notes which values must become tensors, and links the call into its run's list.
  void mark_needed(Id id) {
    const Call& call = trace_.calls[id];
    if (notes_[id].run == none) {
      if (!is_needed(call)) return;
      for (const Id input : trace_.inputs(call)) {
        if (input != none) needs_[input] = 1;
      }
      return;
    }
    const Id run = notes_[id].run;
    notes_[id].next = std::exchange(notes_[run].head, id);
    for (const Source& source : notes_[id].sources) {
      if (source.value != none && !is_made_in(source.value, run)) needs_[source.value] = 1;
    }
  }

  /// The number of the formula's array for an input. One that is broadcast has one for each width.
  Id array_of_input(Id value, int64_t width, bool is_recorded) {
    const auto steps = static_cast<Id>(formula_.widths.size() - inputs_.size());
    for (Id i = 0; i < std::ssize(inputs_); ++i) {
      if (inputs_[i] == value && formula_.widths[steps + i] == width) return steps + i;
    }
    inputs_.push_back(value);
    formula_.flows[formula_.widths.size()] = is_recorded && trace_.values[value].needs_grad;
    formula_.widths.push_back(width);
    return static_cast<Id>(formula_.widths.size()) - 1;
  }

  Call call_of_run(Id run) {
    const Call last = trace_.calls[run];
    const auto is_plain = [](const Source& source, Id input) { return source.value == input; };
    if (notes_[run].size == 1 && std::equal(notes_[run].sources.begin(),
                                            notes_[run].sources.begin() + last.signature->inputs,
                                            trace_.inputs(last).begin(), is_plain))
      return last;

    formula_.steps.clear();
    formula_.widths.assign(notes_[run].size, 0);
    formula_.flows.reset();
    inputs_.clear();
    results_.clear();
    Hash hash;
    for (Id id = notes_[run].head; id != none; id = notes_[id].next) {
      const Call& call = trace_.calls[id];
      const Id result = trace_.results(call)[0];
      const int64_t width = trace_.form(result).width;
      formula_.widths[notes_[id].step = static_cast<Id>(formula_.steps.size())] = width;
      formula_.flows[formula_.steps.size()] = last.signature->is_recorded;
      Formula::Step& step = formula_.steps.emplace_back(*call.signature->mapping);
      step.is_result = needs_[result] != 0;
      for (size_t k = 0; const auto& [value, column] : notes_[id].sources) {
        if (value == none) break;
        const Id array = is_made_in(value, run)
                             ? notes_[maker(value)].step
                             : array_of_input(value, std::max(trace_.form(value).width, width),
                                              last.signature->is_recorded);
        step.operands[k++] = {array, column};
      }
      hash << (std::bit_cast<uint64_t>(step.mapping.settings[0]) +
               static_cast<uint64_t>(step.mapping.function) + (width << 8) +
               (int64_t{step.operands[0].array} << 24) + (int64_t{step.operands[0].column} << 32));
      if (step.is_result) results_.push_back(result);
    }
    forms_.clear();
    for (const Id input : inputs_) forms_.push_back(trace_.values[input].form);
    const Call call{&signatures_.find(signatures_.op_of(formula_, hash),
                                      last.signature->is_recorded, forms_, {}),
                    static_cast<Id>(trace_.operands.size()), last.sample, last.level};
    trace_.operands.insert(trace_.operands.end(), inputs_.begin(), inputs_.end());
    trace_.operands.insert(trace_.operands.end(), results_.begin(), results_.end());
    if (call.signature->results > std::ssize(results_)) {
      trace_.operands.push_back(static_cast<Id>(trace_.values.size()));
      trace_.values.push_back({.form = call.signature->result_forms().back(), .maker = run});
    }
    return call;
  }

  Trace& trace_;
  Signatures& signatures_;
  List<Notes> notes_;
  /// For each value, whether it must become a tensor.
  List<uint8_t> needs_;
  List<Id> equals_;
  std::map<std::pair<const Signature*, std::array<Id, 3>>, Id> recipes_;
  std::map<std::pair<const Form*, std::string_view>, Id> constants_;
  /// The run that is being written out.
  Formula formula_;
  std::vector<Id> inputs_;
  std::vector<Id> results_;
  std::vector<const Form*> forms_;
};

}  // namespace

List<Call> fuse(Trace& trace, Signatures& signatures, FusionReport& report) {
  return Fuser(trace, signatures).calls(report);
}

}  // namespace spool::batching
