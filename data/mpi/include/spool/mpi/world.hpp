#pragma once

#include <exception>
#include <string_view>

#include "spool/autograd/tensor.hpp"

namespace spool::mpi {

/// The processes that `mpirun` started, or this one alone. Make one at the top of `main`, and use
/// it from that thread.
///
/// Whatever takes a World is collective: every rank must make the same calls in the same order.
/// If one does not, or returns or exits early, the job ends with a message instead of waiting for
/// ever. So it does if a rank on another machine cannot be reached for `SPOOL_MPI_TIMEOUT` seconds.
class World {
 public:
  /// Starts MPI, unless the program has. Lowers the thread count to this rank's share of the CPUs.
  World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  int64_t rank() const { return rank_; }
  int64_t size() const { return size_; }
  /// Rank 0, which prints and saves.
  bool is_root() const { return rank_ == 0; }

  /// Replaces the elements with their sums over the ranks. Any dtype but Bool.
  void all_reduce(const Tensor& tensor) const;
  double sum(double value) const;
  /// Whether it is true on any rank.
  bool any(bool condition) const;
  /// A copy of the root's tensors. Those of the other ranks are not read.
  TensorDict broadcast(const TensorDict& tensors) const;
  void barrier() const;
  /// Throws on every rank unless all have the same `value`, such as a digest of their data. `what`
  /// names it in the message.
  void require_same(std::string_view what, std::string_view value) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  bool started_mpi_ = false;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace spool::mpi
