// When the ops that were put off are run, and how they become one entry on the tape.
#include "deferred/region.hpp"

#include "tape/seams.hpp"

namespace spool {
namespace deferred {
namespace {

thread_local size_t last_size = 0;

/// What a tensor awaits once its program has failed.
struct BrokenPromise final : Promise {
  void keep() override {
    fail("the tensor has no values: batched or a compiled scan failed before computing them");
  }
} broken_promise;

FusionReport report_of(const char* name, const Trace& trace, const char* stopped_by) {
  FusionReport report{.name = name, .views = trace.views};
  if (stopped_by != nullptr) report.stopped_by = stopped_by;
  for (const Step step : trace.program.steps) {
    if (step[0]->kind == Instruction::Kind::Elementwise) ++report.fused;
    if (step[0]->kind != Instruction::Kind::Product) continue;
    report.products += std::ssize(step);
    ++report.joined_products;
  }
  for (const Call& call : trace.program.calls) ++report.unfused[call.name];
  return report;
}

/// Points each tensor that still awaits the program at its elements.
void compute(Trace& trace, std::span<TensorImpl* const> awaiting) {
  std::vector<int32_t> wanted;
  for (size_t i = 0; i < awaiting.size(); ++i) {
    if (awaiting[i] != nullptr) wanted.push_back(trace.tickets[i].buffer);
  }
  std::ranges::sort(wanted);
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  const std::vector<Tensor> results = run_forward(trace.program, wanted);

  for (size_t i = 0; i < awaiting.size(); ++i) {
    if (awaiting[i] == nullptr) continue;
    const Trace::Ticket& ticket = trace.tickets[i];
    const TensorImpl& elements =
        impl(results[std::ranges::lower_bound(wanted, ticket.buffer) - wanted.begin()]);
    TensorImpl& t = *awaiting[i];
    t.storage = elements.storage;
    t.data = elements.data + (t.numel == 0 ? 0 : ticket.offset * element_size(t.dtype));
  }
}

Gradients differentiate(const Program& program, const Backward& backward) {
  if (!modes.grad_enabled) return run_backward(program, backward);
  return backward.through(
      [&](const std::vector<Tensor>& inputs) { return run_composed(program, inputs); });
}

}  // namespace

void run_together(OpName name, const std::function<void()>& body) {
  if (active() || detail::Observers::any_needs(modes.observers, Observer::Detail::EveryOp))
    return body();
  detail::Region region(name);
  try {
    body();
  } catch (...) {
    region.flush();  // the caller may have kept some of its tensors
    throw;
  }
  region.flush();
}

bool is_tracing() {
  detail::Region& region = *modes.region;
  if (modes.observers != region.observers) return false;  // one made inside must see each op
  // The backlog is bounded, unless gradients are wanted: then most of its memory is needed anyway.
  const Trace& trace = region.trace;
  if (trace.program.inputs.empty() && (trace.bytes > 64 << 20 || trace.tickets.size() > 1 << 15))
    region.flush();
  return true;
}

AtOnce::AtOnce() : outside_(modes.region) {
  if (outside_ != nullptr && !outside_->awaiting.empty()) outside_->keep();
  modes.region = nullptr;
}

void before_write(const char* op, const Storage& storage) {
  for (detail::Region* region = innermost; region != nullptr; region = region->outer) {
    if (region->turns != nullptr) region->turns->await_turn(op, &storage);
    if (!storage.awaited) continue;
    region->stopped_by = op;
    region->flush();
  }
}

void require_whole_gradient(const char* op, const Edge& edge) {
  require(!edge.entry->outputs[edge.output].used_inside,
          "{}: {} ran this tensor together with ops that use it, so its gradient never exists on "
          "its own. Call retain_grad() on it before those ops, or use the plain form",
          op, edge.entry->name);
}

}  // namespace deferred

void await_inputs(const char* op, std::span<const detail::Borrowed> inputs) {
  for (const Tensor& input : inputs) {
    if (!input.defined() || !deferred::is_pending(input)) continue;
    modes.region->stopped_by = op;
    impl(input);
  }
}

void await_turn(const char* op, const Storage* changed) {
  for (detail::Region* region = deferred::innermost; region != nullptr; region = region->outer) {
    if (region->turns != nullptr) region->turns->await_turn(op, changed);
  }
}

detail::Region::Region(OpName name) : name_(name) {
  // The last program's size is a good guess, and growing to it would copy everything twice.
  trace.program.buffers.reserve(deferred::last_size);
  trace.program.instructions.reserve(deferred::last_size);
  trace.tickets.reserve(deferred::last_size);
  deferred::innermost = modes.region = this;
}

detail::Region::~Region() {
  modes.region = outside_;
  deferred::innermost = outer;
}

void detail::Region::keep() {
  require(std::this_thread::get_id() == thread_,
          "{}: another thread used a tensor that is not computed yet; use it after {} returns",
          name_.text, name_.text);
  if (stopped_by == nullptr) stopped_by = "a read";
  turns != nullptr ? turns->await_flush() : flush();
}

void detail::Region::flush() {
  const auto let_go = [&](Promise* instead) {
    for (TensorImpl* t : awaiting) {
      if (t == nullptr) continue;
      t->promise = instead;
      t->ticket = -1;
    }
    awaiting.clear();
    stopped_by = nullptr;
  };
  try {
    deferred::Trace finished = std::exchange(trace, {});
    if (std::ranges::count(awaiting, nullptr) < std::ssize(awaiting)) run(finished);
  } catch (...) {
    let_go(&deferred::broken_promise);
    throw;
  }
  let_go(nullptr);
}

void detail::Region::run(deferred::Trace& finished) {
  deferred::Program& program = finished.program;
  const ModesScope scope({.observers = observers});
  BuiltIn op(name_, program.inputs);
  deferred::last_size = std::min<size_t>(awaiting.size(), 1 << 16);
  schedule(program);
  deferred::compute(finished, awaiting);

  std::vector<size_t> tickets;
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < awaiting.size(); ++i) {
    const TensorImpl* t = awaiting[i];
    if (t == nullptr || !t->requires_grad) continue;
    const deferred::Trace::Ticket& ticket = finished.tickets[i];
    program.outputs.push_back({{ticket.buffer, true, false, ticket.offset}, t->shape, t->strides});
    outputs.emplace_back(make_recycled<TensorImpl>(*t, t->shape, t->strides, 0));
    tickets.push_back(i);
  }
  for (const Tensor& input : program.inputs) op.save(input);
  op.save(program.kept);
  for (const deferred::Buffer& buffer : program.buffers) {
    if (buffer.kept && buffer.input < 0 && buffer.tensor.defined()) op.save(buffer.tensor);
  }

  const FusionReport report = deferred::report_of(name_.text, finished, stopped_by);
  op.attribute("products", report.products);
  op.attribute("joined_into", report.joined_products);
  op.attribute("fused", report.fused);
  op.attribute("unfused", std::ssize(program.calls));
  const auto kept = std::make_shared<const deferred::Program>(std::move(program));
  outputs = op.record_all(std::move(outputs),
                          [kept](const Backward& b) { return deferred::differentiate(*kept, b); });
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Edge& edge = awaiting[tickets[i]]->history = impl(outputs[i]).history;
    edge.entry->outputs[edge.output].used_inside = finished.tickets[tickets[i]].used;
  }
  Observers::fusion(observers, report);
}

}  // namespace spool
