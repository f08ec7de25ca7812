#pragma once

#include <optional>
#include <spool/autograd/tensor.hpp>
#include <vector>

namespace examples {

struct EpochRecord {
  double loss;
  /// On held-out data. They are NaN if there is none.
  double accuracy;
  double macro_f1;
  /// A language model has this, and not those two.
  std::optional<double> perplexity{};
};

/// The metrics of a run so far, which a checkpoint keeps.
struct History {
  spool::TensorDict state_dict() const;
  void load_state_dict(const spool::TensorDict& state);

  std::vector<EpochRecord> epochs;
  /// Of the epoch that is running.
  int64_t steps = 0;
  double total_loss = 0;
};

}  // namespace examples
