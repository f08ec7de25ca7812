#pragma once

#include "spool/nn/module.hpp"

namespace spool::optim {

struct AveragedModelOptions {
  /// How much of the average each update keeps, such as 0.999. With none, all updates count alike.
  std::optional<double> decay{};
  /// Whether float buffers, such as running statistics, are averaged too. Others are copied.
  bool use_buffers = false;
};

/// Keeps a running average of a model's weights in `average`, a second model of the same kind.
class AveragedModel {
 public:
  explicit AveragedModel(nn::Module& average, const AveragedModelOptions& options = {});

  /// Call it after each step. The first call copies.
  void update_parameters(const nn::Module& model);

  /// The average, under "module.", and the number of updates.
  TensorDict state_dict() const;
  void load_state_dict(const TensorDict& state);

 private:
  std::vector<std::pair<std::string, Tensor>> parameters_;
  std::vector<std::pair<std::string, Tensor>> buffers_;
  AveragedModelOptions options_;
  int64_t updates_ = 0;
};

}  // namespace spool::optim
