#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "reduction.hpp"

namespace spool::mpi {

/// Sums some parameters' gradients over the ranks, starting on each as soon as it is offered and
/// all those before it have been. A rank that has none for a parameter sends zeros.
class GradientSums {
 public:
  struct Sum {
    /// Undefined until it is offered.
    Tensor gradient{};
    /// Whether only this rank's share of it is right.
    bool split = false;
    /// Whether this rank had a gradient to add.
    bool contributed = false;
  };

  /// Every rank lists the same parameters, in the same order. With `split`, the large ones' sums
  /// are not gathered.
  GradientSums(std::vector<Tensor> parameters, bool split);
  /// MPI writes to its tensors, and the others wait for them, so even after an error it finishes.
  ~GradientSums() { finish(); }
  GradientSums(const GradientSums&) = delete;

  /// Takes that parameter's gradient, which must be complete.
  void offer(size_t parameter);
  /// Offers the rest, and waits. It gives a sum for each parameter.
  const std::vector<Sum>& finish();

 private:
  /// What travels together: a large gradient, a piece of a vast one, or some small ones.
  struct Bucket {
    std::vector<size_t> members{};
    int64_t elements = 0;
    int64_t start = 0;
  };

  void plan_buckets(bool split);
  Tensor pack(const Bucket& bucket);
  /// Lets MPI work, and returns whether all is done that has been started.
  bool advance();
  void advance_in_background();

  std::vector<Tensor> parameters_;
  std::vector<Sum> sums_;
  std::vector<Bucket> buckets_;

  std::mutex mutex_;
  std::condition_variable wake_;
  /// One for each bucket that has started, of which so many have been added up, and are done.
  std::vector<std::unique_ptr<Reduction>> reductions_;
  size_t added_ = 0;
  size_t done_ = 0;
  bool finishing_ = false;
  std::thread background_;
};

}  // namespace spool::mpi
