#include "fused/scan.hpp"

#include <algorithm>

#include "ops/support.hpp"

namespace spool {
namespace {

/// One state tensor, as sequences join and leave the batch.
class ActiveRows {
 public:
  explicit ActiveRows(const Tensor& initial)
      : initial_(initial), active_(slice(initial, 0, 0, 0)) {}

  const Tensor& resize(int64_t rows) {
    const int64_t before = active_.size(0);
    if (rows > before) {
      const Tensor joining = slice(initial_, 0, before, rows);
      active_ = before == 0 ? joining : cat({active_, joining});
      started_ = rows;
    } else if (rows < before) {
      finished_.push_back(slice(active_, 0, rows));
      active_ = slice(active_, 0, 0, rows);
    }
    return active_;
  }

  void update(const Tensor& next) {
    require(next.shape() == active_.shape(), "scan: the step turned a state of shape {} into {}",
            active_.shape(), next.shape());
    active_ = next;
  }

  /// Every sequence's last state. One that never started still has its first.
  Tensor final_state() const {
    std::vector<Tensor> parts{active_};
    parts.insert(parts.end(), finished_.rbegin(), finished_.rend());
    if (started_ < initial_.size(0)) parts.push_back(slice(initial_, 0, started_));
    return parts.size() == 1 ? active_ : cat(parts);
  }

 private:
  Tensor initial_;
  Tensor active_;
  std::vector<Tensor> finished_;
  int64_t started_ = 0;
};

}  // namespace

Scanned scan_rows(const std::vector<Tensor>& inputs, const std::vector<int64_t>& batch_sizes,
                  const std::vector<Tensor>& initial, bool reverse, const RowStep& step) {
  require(std::is_sorted(batch_sizes.rbegin(), batch_sizes.rend()),
          "scan: batch sizes must not grow from step to step");
  // With no tokens, one step over no rows shows the shapes of the outputs.
  const std::vector<int64_t> sizes = batch_sizes.empty() ? std::vector<int64_t>{0} : batch_sizes;
  std::vector<std::vector<Tensor>> steps;
  steps.reserve(inputs.size());
  for (const Tensor& x : inputs) steps.push_back(split(x, sizes));
  for (const Tensor& state : initial) {
    require(state.dim() > 0 && state.size(0) >= sizes[0],
            "scan: a state of shape {} lacks a row for each of {} sequences", state.shape(),
            sizes[0]);
  }
  std::vector<ActiveRows> states(initial.begin(), initial.end());
  std::vector<std::vector<Tensor>> outputs;
  std::vector<Tensor> x(inputs.size());
  std::vector<Tensor> state(states.size());

  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t t = reverse ? sizes.size() - 1 - i : i;
    const int64_t rows = sizes[t];
    for (size_t k = 0; k < x.size(); ++k) x[k] = std::move(steps[k][t]);
    for (size_t k = 0; k < state.size(); ++k) state[k] = states[k].resize(rows);

    const Scanned next = step(x, state);
    if (i == 0) outputs.assign(next.outputs.size(), std::vector<Tensor>(sizes.size()));
    require(next.state.size() == states.size() && next.outputs.size() == outputs.size(),
            "scan: the step must always give {} outputs and {} state tensors, got {} and {}",
            outputs.size(), states.size(), next.outputs.size(), next.state.size());
    for (size_t k = 0; k < states.size(); ++k) states[k].update(next.state[k]);
    for (size_t k = 0; k < outputs.size(); ++k) {
      const Tensor& output = outputs[k][t] = next.outputs[k];
      require(output.dim() > 0 && output.size(0) == rows,
              "scan: the step gave an output of shape {} for {} rows", output.shape(), rows);
    }
  }

  Scanned result;
  for (const std::vector<Tensor>& rows : outputs) result.outputs.push_back(cat(rows));
  for (const ActiveRows& part : states) result.state.push_back(part.final_state());
  return result;
}

}  // namespace spool
