#pragma once

#include <algorithm>
#include <limits>
#include <spool/autograd/runtime.hpp>
#include <spool/data/safetensors.hpp>

#include "common/command_line.hpp"
#include "common/outputs.hpp"
#include "common/team.hpp"

namespace examples {

/// What every `train` command takes.
struct TrainingOptions {
  std::string out;
  int64_t epochs;
  double lr;
  int64_t batch_size = 32;
  int64_t seed = 0;
  int64_t threads = spool::get_num_threads();
  std::string checkpoint{};
  double checkpoint_seconds = 30;
  std::string log{};
  std::string report{};
  std::string tensorboard{};
  bool overwrite = false;
  Purpose out_purpose = Purpose::Model;

  /// @name What `apply` finds
  /// @{
  bool resumes = false;
  /// The settings of the checkpoint that it resumes from. Only the leader has them.
  spool::data::Metadata resumed_settings{};
  /// False only in a run that began before numbers were put in order.
  bool orders_numbers = true;
  /// @}

  /// For the optimizer. A schedule refuses a rate of 0, but `--lr 0` asks for just that: no change.
  double base_rate() const { return std::max(lr, std::numeric_limits<double>::min()); }

  void add_to(Command& command);
  std::vector<Output> outputs() const;
  /// Claims the outputs, looks at the checkpoint, and sets the threads and seed.
  void apply(const std::vector<std::string>& inputs, const Team& team = alone);
  /// Those that a resumed run must share.
  spool::data::Metadata settings() const;
};

}  // namespace examples
