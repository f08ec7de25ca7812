#pragma once

#include <vector>

#include "parallel/shares.hpp"
#include "process.hpp"

namespace spool::mpi {

/// A contiguous tensor's first element, for MPI to write to, which may be after this has returned.
std::byte* address_to_write(const Tensor& tensor);

/// A contiguous tensor's elements, cut into one run for each rank. It borrows them.
struct Shares {
  explicit Shares(const Tensor& whole);

  /// Starts to fill in the other ranks' runs.
  void start_gather(MPI_Request* request) const;

  std::byte* data;
  MPI_Datatype type;
  std::vector<int> starts{};
  std::vector<int> counts{};
};

/// The job's ranks, for optimizers and clipping. Ranks that gather parameters with different
/// numbers are refused, even if those are of one size.
const Peers& peers_for(int64_t parameter);

}  // namespace spool::mpi
