#include "reduction.hpp"

#include <utility>

#include "spool/autograd.hpp"

namespace spool::mpi {

Reduction::Reduction(Tensor flat, bool split)
    : flat_(std::move(flat)),
      split_(split),
      shares_(flat_),
      received_(empty({process.ranks - 1, shares_.counts[process.rank]}, flat_.dtype())),
      send_counts_(shares_.counts) {
  const int own = std::exchange(send_counts_[process.rank], 0);
  for (int rank = 0; rank < process.ranks; ++rank) {
    receive_counts_.push_back(rank == process.rank ? 0 : own);
    receive_starts_.push_back((rank > process.rank ? rank - 1 : rank) * own);
  }
  MPI_Ialltoallv(shares_.data, send_counts_.data(), shares_.starts.data(), shares_.type,
                 address_to_write(received_), receive_counts_.data(), receive_starts_.data(),
                 shares_.type, process.scatters, &request_);
}

bool Reduction::try_to_add() {
  if (!is_done()) return false;
  const int64_t size = element_size(flat_.dtype());
  const std::byte* received = address_to_write(received_);
  const int own = shares_.counts[process.rank];
  std::byte* total = shares_.data + size * shares_.starts[process.rank];
  for (int64_t other = 0; other < process.ranks - 1 && own > 0; ++other)
    MPI_Reduce_local(received + other * size * own, total, own, shares_.type, MPI_SUM);
  received_ = {};
  if (!split_) shares_.start_gather(&request_);
  return true;
}

bool Reduction::is_done() {
  int done = 0;
  MPI_Test(&request_, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

}  // namespace spool::mpi
