#pragma once

#include "spool/mpi/world.hpp"
#include "spool/nn/loss.hpp"
#include "spool/nn/module.hpp"

namespace spool::mpi {

struct DataParallelOptions {
  /// Each rank sums and updates only its share of each large parameter, and the optimizer's step
  /// ends by swapping the new weights. Then `step()`, `clip_grad_norm_` and the optimizer's
  /// `state_dict()` are collective: all ranks call them, or none. A large parameter's `grad()`
  /// throws until `gather_gradients()`.
  bool split_updates = false;
};

/// Keeps every rank's copy of a model the same, by giving them all the same gradients. While it
/// lives, `step()` refuses the gradients of a pass through the model if they differ between the
/// ranks.
class DataParallel {
 public:
  /// Gives each rank the root's weights. It borrows both.
  DataParallel(const World& world, nn::Module& model, const DataParallelOptions& options = {});

  /// In place of `loss.mean().backward()`. Adds the gradients that one process would get from all
  /// the ranks' samples joined, and returns that mean loss. A rank with no samples passes `{}`.
  /// Each gradient is sent as soon as it is complete, while the pass goes on.
  double backward(const nn::LossParts& loss) const;

  /// The second half of `backward`, for gradients that you have scaled yourself. Replaces each with
  /// its sum over the ranks, or leaves it unset if no rank has one. Buffers become the root's,
  /// and the ranks' random streams part.
  void all_reduce_gradients() const;

  /// Under `split_updates`, gives each rank all of each gradient, so that `grad()` can be read. All
  /// ranks call it. Otherwise it does nothing.
  void gather_gradients() const;

 private:
  const World* world_;
  const nn::Module* model_;
  std::vector<Tensor> parameters_;
  /// Keeps the parameters marked as replicated, for as long as any copy of this lives.
  std::shared_ptr<void> replicated_;
  DataParallelOptions options_;
  /// Parameters are numbered through all the job's models, so that ranks can tell them apart.
  int64_t first_number_;
};

}  // namespace spool::mpi
