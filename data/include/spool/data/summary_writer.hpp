#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "spool/autograd/tensor.hpp"

namespace spool::data {

struct SummaryWriterOptions {
  /// Whether the first event removes those that earlier writers of spool's left in the folder.
  bool replace = false;
  /// When the run began, in seconds since 1970, which tells its files from other runs'. If set, the
  /// first event removes those that this run has written before.
  std::optional<double> began{};
};

struct EventOptions {
  /// Seconds since 1970. Unless set, it is now.
  std::optional<double> walltime{};
};

/// Writes TensorBoard's event files. Each event is in the file when its call returns.
///
/// As a part of a checkpoint, it drops its own run's events that came after the save, so that none
/// is shown twice.
class SummaryWriter {
 public:
  /// Creates the folder if need be.
  explicit SummaryWriter(std::filesystem::path log_dir, const SummaryWriterOptions& options = {});

  /// TensorBoard keeps it as a Float32.
  void add_scalar(std::string_view tag, double value, int64_t global_step,
                  const EventOptions& options = {});
  /// In 30 equal bins. `values` has any shape, and at least one element. All must be finite.
  void add_histogram(std::string_view tag, const Tensor& values, int64_t global_step,
                     const EventOptions& options = {});

  TensorDict state_dict() const;
  void load_state_dict(const TensorDict& state);

 private:
  void add(std::string_view tag, const std::string& content, int64_t step,
           const EventOptions& options);
  void begin_file();
  void append(const std::string& event);

  std::filesystem::path folder_;
  std::ofstream file_;
  double began_;
  /// The run so far is its files up to this one, and so many bytes of it.
  int64_t number_ = 0;
  int64_t bytes_ = 0;
  /// Whose events past that place are still to be dropped. `ThatFile` is for a state of version 1,
  /// which does not say when its run began.
  enum class Drops : uint8_t { None, ThatFile, ThisRun, AllRuns };
  Drops drops_;
};

}  // namespace spool::data
