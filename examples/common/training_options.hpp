#pragma once

#include <algorithm>
#include <limits>
#include <spool/autograd/runtime.hpp>
#include <spool/data/safetensors.hpp>

#include "common/command_line.hpp"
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
  /// If `out` is a folder, the files that go in it.
  std::vector<std::string> out_files{};

  /// For the optimizer. A schedule refuses a rate of 0, but `--lr 0` asks for just that: no change.
  double base_rate() const { return std::max(lr, std::numeric_limits<double>::min()); }

  void add_to(Command& command);
  /// One that was not asked for is empty.
  std::vector<std::string> outputs() const;
  /// Checks that the outputs can be written and would replace no input, makes the model's folder if
  /// it has one, and sets the threads and seed.
  void apply(const std::vector<std::string>& inputs, const Team& team = alone) const;
  /// Those that a resumed run must share.
  spool::data::Metadata settings() const;
};

}  // namespace examples
