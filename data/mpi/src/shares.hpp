#pragma once

#include <vector>

#include "parallel/shares.hpp"
#include "process.hpp"

namespace spool::mpi {

/// The most elements that one call moves, so that an `int` can count them.
inline constexpr int64_t most_elements = int64_t{1} << 30;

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

/// The job's ranks, for optimizers and clipping.
const Peers& all_ranks();

}  // namespace spool::mpi
