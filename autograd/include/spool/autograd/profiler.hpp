#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "spool/autograd/observer.hpp"

namespace spool {

/// Times each primitive and each backward step on this thread while it lives. It prints as a table.
class Profiler : public Observer {
 public:
  struct Totals {
    int64_t calls = 0;
    double seconds = 0;
    /// The size of the outputs, or of the gradients.
    int64_t bytes = 0;
  };
  struct Row {
    std::string name;
    Totals forward{};
    Totals backward{};
  };

  /// One for each op, the slowest first.
  std::vector<Row> rows() const;
  /// Every call, as JSON in Chrome's trace event format, which Perfetto opens.
  std::string chrome_trace() const;
  /// Each run of ops that were put off, in order.
  const std::vector<FusionReport>& fusions() const& { return fusions_; }
  std::vector<FusionReport> fusions() const&& { return fusions_; }

 protected:
  Detail detail() const override { return Detail::Times; }
  void on_fusion(const FusionReport& report) override { fusions_.push_back(report); }
  void on_begin() override { began_ = Clock::now(); }
  void on_forward(const ForwardStep& step) override { add(step.name, false, step.outputs); }
  void on_backward(const BackwardStep& step) override;

 private:
  using Clock = std::chrono::steady_clock;
  struct Call {
    std::string_view name;
    bool backward;
    Clock::duration start;
    Clock::duration length;
    int64_t bytes;
  };
  void add(std::string_view name, bool backward, std::span<const Tensor> results);

  Clock::time_point created_ = Clock::now();
  Clock::time_point began_;
  std::vector<Call> calls_;
  std::vector<FusionReport> fusions_;
};

std::string to_string(const Profiler& profiler);

}  // namespace spool

template <>
struct fmt::formatter<spool::Profiler> : spool::detail::ToStringFormatter {};
