// How a call is put off, and when the calls are run.
#include "batching/region.hpp"

#include <cstring>

#include "fused/scan.hpp"
#include "observers/observers.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace batching {
namespace {

thread_local size_t last_size = 0;
/// The last region's, since the next batch makes mostly the same calls.
thread_local std::unique_ptr<Signatures> last_signatures;

/// What a tensor awaits once its region has failed.
struct BrokenPromise final : Promise {
  void keep(const char* /*reader*/) override {
    fail("the tensor has no values: batched or a compiled scan failed before computing them");
  }
} broken_promise;

/// A constant this small is known by its elements, so that each `1 - x` has the same 1. That is a
/// copy, since it stands for many tensors and any of those may be written to.
bool is_small_constant(const TensorImpl& t) { return !t.requires_grad && t.shape.empty(); }

bool is_the_same(const TensorImpl& a, const TensorImpl& b) {
  if (a.dtype != b.dtype || a.requires_grad != b.requires_grad || a.shape != b.shape) return false;
  if (is_small_constant(a)) return std::memcmp(a.data, b.data, element_size(a.dtype)) == 0;
  return a.data == b.data && a.strides == b.strides && (!a.requires_grad || a.history == b.history);
}

}  // namespace

Region::Region(const char* name) : name_(name), signatures_(std::move(last_signatures)) {
  if (!signatures_) signatures_ = std::make_unique<Signatures>();
  // The last trace's size is a good guess, and growing to it would copy everything twice.
  trace_.calls.reserve(last_size);
  trace_.values.reserve(last_size + last_size / 4);
  trace_.operands.reserve(4 * last_size);
  awaiting.reserve(last_size);
  innermost = modes.scheduler = this;
}

Region::~Region() {
  modes.scheduler = outside_;
  innermost = outer;
  if (signatures_->tidy()) last_signatures = std::move(signatures_);
}

inline Value& Region::add_value(const Form* form, Id maker, TensorImpl* awaiter) {
  awaiting.push_back(awaiter);
  Value& value = trace_.values.emplace_back();
  value.form = form;
  value.maker = maker;
  return value;
}

Id Region::given_value(const Tensor& x) {
  const TensorImpl& t = peek(x);
  uint64_t identity = reinterpret_cast<uintptr_t>(t.data);
  if (is_small_constant(t)) std::memcpy(&(identity = 0), t.data, element_size(t.dtype));
  const auto [number, is_new] = given_numbers_.find_or_add(
      Hash() << identity << t.numel,
      [&](Id other) { return is_the_same(t, impl(given_[other].second)); });
  if (!is_new) return given_[number].first;
  Value& value = add_value(signatures_->form_of(t.shape, t.strides, t.dtype), none, nullptr);
  value.needs_grad = t.requires_grad;
  value.is_given = true;
  const Id id = static_cast<Id>(awaiting.size()) - 1;
  if (is_small_constant(t)) return given_.emplace_back(id, raw::clone(x)).first;
  if (!t.storage->awaited && !t.storage->awaited.exchange(true)) bytes_ += t.storage->bytes();
  return given_.emplace_back(id, kept(x)).first;
}

bool Region::put_off(const Op& op, Inputs inputs, Op::Results& results) {
  // A user's composed op may read weights that are not its inputs, so its parts are put off.
  if (!is_lazy() || (op.author() == Author::User && op->is_composed())) return false;
  // The backlog is bounded, unless gradients are wanted: then most of its memory is needed anyway.
  if (!is_recorded_ && (bytes_ > 64 << 20 || trace_.calls.size() > 1 << 15)) flush(nullptr);

  bool waits = false, waits_for_index = false, is_recorded = false;
  for (const Tensor& x : inputs) {
    if (!x.defined()) continue;
    const TensorImpl& t = peek(x).promise == this ? peek(x) : impl(x);
    waits = waits || t.promise == this;
    waits_for_index = waits_for_index || (t.promise == this && t.dtype == DType::Int64);
    is_recorded = is_recorded || (modes.grad_enabled && t.requires_grad);
  }
  if (!waits && !is_recorded) {
    // An op on plain constants runs at once, so that masks and indices can be read at no cost. One
    // with weights is still worth joining.
    if (op->has_shape()) op->shape(inputs);
    const std::optional<Joining> joining = op->batching(inputs);
    if (!joining || (joining->shared.empty() && joining->way != Joining::Way::Stacked))
      return false;
  }

  const auto first = static_cast<Id>(trace_.operands.size());
  input_forms_.clear();
  uint8_t depth = 0;
  for (const Tensor& x : inputs) {
    const Id value = !x.defined()              ? none
                     : peek(x).promise == this ? static_cast<Id>(peek(x).ticket)
                                               : given_value(x);
    trace_.operands.push_back(value);
    input_forms_.push_back(value == none ? nullptr : trace_.values[value].form);
    if (value != none) depth = std::max(depth, trace_.values[value].depth);
  }
  const Signature& signature = signatures_->find(op, is_recorded, input_forms_, inputs);
  if (signature.has_check && !waits_for_index) op->check(inputs);

  const auto call = static_cast<Id>(trace_.calls.size());
  trace_.calls.push_back({&signature, first, sample, 0, signature.has_check && waits_for_index});
  is_recorded_ = is_recorded_ || is_recorded;
  for (const Form* result : signature.result_forms()) {
    const Form& form = *result;
    TensorImpl& t =
        peek(results.emplace_back(make_recycled<TensorImpl>(*this, std::ssize(awaiting), form)));
    t.requires_grad = is_recorded && is_floating(form.dtype);
    trace_.operands.push_back(static_cast<Id>(t.ticket));
    Value& value = add_value(result, call, &t);
    value.depth = std::min<uint8_t>(depth + 1, Value::deep);
    value.needs_grad = t.requires_grad;
    if (!signature.is_view) {
      bytes_ += form.numel * element_size(form.dtype);
      continue;
    }
    value.is_given = trace_.values[trace_.operands[first]].is_given;
    // `+=` finds a tensor's views through its storage. One that is put off gets a stand-in for
    // that.
    std::shared_ptr<Storage>& storage = peek(inputs[0]).storage;
    if (!storage) storage = make_recycled<Storage>(0);
    t.storage = storage;
  }
  return true;
}

void Region::keep(const char* reader) {
  require(std::this_thread::get_id() == thread_,
          "{}: another thread used a tensor that is not computed yet; use it after {} returns",
          name_, name_);
  require(!is_running_,
          "{}: an op's rule read a tensor that is not among its inputs; list it there", name_);
  wait ? wait(reader) : flush(reader);
}

void Region::flush(const char* reason) {
  if (is_running_ || awaiting.empty()) return;
  const auto start_again = [&](Promise* instead) {
    for (TensorImpl* t : awaiting) {
      if (t == nullptr) continue;
      t->promise = instead;
      t->ticket = -1;
    }
    awaiting.clear();
    trace_.calls.clear();
    trace_.values.clear();
    trace_.operands.clear();
    trace_.tensors.clear();
    given_.clear();
    given_numbers_ = {};
    if (signatures_->is_large()) *signatures_ = {};
    is_recorded_ = is_running_ = false;
    bytes_ = 0;
  };
  is_running_ = true;
  try {
    run(reason);
  } catch (...) {
    start_again(&broken_promise);
    throw;
  }
  start_again(nullptr);
}

void Region::run(const char* reason) {
  const ModesScope scope({.observers = observers_});
  for (size_t i = 0; i < awaiting.size(); ++i) trace_.values[i].is_held = awaiting[i] != nullptr;
  FusionReport report{.name = name_, .stopped_by = reason != nullptr ? reason : ""};
  report.wants_independence = reason != nullptr && has_more_samples;
  trace_.tensors.resize(trace_.values.size());
  last_size = std::min<size_t>(trace_.values.size(), 1 << 16);
  for (auto& [value, tensor] : given_) trace_.tensors[value] = std::move(tensor);
  List<Call> calls = fuse(trace_, *signatures_, report);
  if (calls.empty()) return;
  trace_.tensors.resize(trace_.values.size());
  run_calls(trace_, calls, report);

  for (size_t i = 0; i < awaiting.size(); ++i) {
    if (awaiting[i] == nullptr) continue;
    const TensorImpl& computed = impl(trace_.tensors[i]);
    awaiting[i]->storage = computed.storage;
    awaiting[i]->data = computed.data;
    awaiting[i]->history = computed.history;
  }
  const ModesScope quiet({.grad_enabled = false});
  Observers::fusion(observers_, report);
}

void run_together(const char* name, const std::function<void(Region*)>& body) {
  const bool is_inside =
      modes.scheduler != nullptr && static_cast<Region*>(modes.scheduler)->is_lazy();
  if (is_inside || Observers::any_needs(modes.observers, Observer::Detail::EveryOp))
    return body(nullptr);
  Region region(name);
  try {
    body(&region);
  } catch (...) {
    region.flush(nullptr);  // the caller may have kept some of its tensors
    throw;
  }
  region.flush(nullptr);
}

}  // namespace batching

void run_compiled(const std::function<void()>& scans) {
  batching::run_together("scan", [&](batching::Region* /*region*/) { scans(); });
}

}  // namespace spool
