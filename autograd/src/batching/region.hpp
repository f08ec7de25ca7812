#pragma once

#include <thread>

#include "batching/trace.hpp"
#include "calls/scheduler.hpp"

namespace spool::batching {

/// A stretch of the user's code whose ops are put off.
class Region final : public Scheduler {
 public:
  explicit Region(const char* name);
  Region(const Region&) = delete;
  ~Region();

  bool put_off(const Op& op, Inputs inputs, Op::Results& results) override;
  void flush(const char* reason) override;
  void keep(const char* reader) override;

  /// Whether ops are put off here. An observer that was made inside must see each op.
  bool is_lazy() const { return modes.observers == observers_; }

  /// The sample of `batched` that is running, and whether others are still to come after it.
  Id sample = none;
  bool has_more_samples = false;
  /// If set, a read calls this in place of `flush`, to let other samples catch up first.
  std::function<void(const char* reader)> wait{};

 private:
  Id given_value(const Tensor& x);
  Value& add_value(const Form* form, Id maker, TensorImpl* awaiter);
  void run(const char* reason);

  const char* name_;
  Observer* const observers_ = modes.observers;
  Scheduler* const outside_ = modes.scheduler;
  const std::thread::id thread_ = std::this_thread::get_id();
  std::unique_ptr<Signatures> signatures_;
  Trace trace_;
  /// The values that were given, by their number here.
  Numbering given_numbers_;
  List<std::pair<Id, Tensor>> given_;
  std::vector<const Form*> input_forms_;
  bool is_recorded_ = false;
  bool is_running_ = false;
  int64_t bytes_ = 0;
};

/// Puts off the ops of `body`, and runs what is left when it ends. `body` gets the region, unless
/// this is inside another, or an observer must see every op.
void run_together(const char* name, const std::function<void(Region*)>& body);

}  // namespace spool::batching
