#pragma once

#include <thread>
#include <unordered_map>

#include "deferred/program.hpp"

namespace spool {
namespace deferred {

/// A program that is still being written.
struct Trace {
  /// Where a tensor that awaits the program will find its elements.
  struct Ticket {
    int32_t buffer;
    /// Whether another op sends it a gradient.
    bool used;
    int64_t offset;
  };

  Program program;
  List<Ticket> tickets;
  /// The buffer of each of the program's inputs.
  std::unordered_map<const Output*, int32_t> inputs;
  std::map<std::array<int64_t, 9>, size_t> weights;
  int64_t views = 0;
  int64_t bytes = 0;
};

/// Lets other samples of `batched` go on, before the work that one of them awaits is run.
class Turns {
 public:
  /// Returns once the region has been flushed.
  virtual void await_flush() = 0;
  /// Returns once this sample may change what all of them share. `storage` is that, if known.
  virtual void await_turn(const char* op, const Storage* storage) = 0;

 protected:
  ~Turns() = default;
};

/// The innermost one on this thread or sample, even where `modes` hides it.
inline thread_local constinit detail::Region* innermost = nullptr;

}  // namespace deferred

/// A stretch of the user's code whose ops are put off.
class detail::Region final : public Promise {
 public:
  explicit Region(OpName name);
  Region(const Region&) = delete;
  ~Region();

  void keep() override;
  /// Runs the program so far, completes the tensors that await it, and starts a new one.
  void flush();

  deferred::Trace trace;
  deferred::Turns* turns = nullptr;
  /// What needed results before the end, for the next report.
  const char* stopped_by = nullptr;
  Observer* const observers = modes.observers;
  Region* const outer = deferred::innermost;

 private:
  void run(deferred::Trace& finished);

  OpName name_;
  Region* outside_ = modes.region;
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace spool
