#pragma once

#include <vector>

#include "shares.hpp"

namespace spool::mpi {

/// Sums a contiguous tensor over the ranks, in place and without blocking. Each rank receives its
/// share from all the others and adds those up; then, unless the sum stays `split`, they swap the
/// results. That is what a ring would move, and Open MPI's `MPI_Ireduce_scatter` and in-place
/// `MPI_Iallreduce`, which pass everything through one rank, are far slower.
class Reduction {
 public:
  /// Starts the first half.
  Reduction(Tensor flat, bool split);
  Reduction(const Reduction&) = delete;

  /// Whether the first half is over. If so, it adds up and starts the second; call it no more.
  bool try_to_add();
  /// Whether the second half is over.
  bool is_done();

 private:
  Tensor flat_;
  bool split_;
  Shares shares_;
  Tensor received_;
  std::vector<int> send_counts_;
  std::vector<int> receive_counts_;
  std::vector<int> receive_starts_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace spool::mpi
