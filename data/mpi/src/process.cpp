#include "process.hpp"

#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "spool/autograd/error.hpp"

namespace spool::mpi {
namespace {

/// A Call, a count of elements and their dtype.
using Intent = std::array<int64_t, 3>;

std::string describe(const Intent& intent) {
  constexpr std::array doing{"summing",
                             "broadcasting",
                             "at a barrier",
                             "summing gradients",
                             "in a split optimizer step",
                             "reading a split gradient",
                             "reading a split optimizer's state",
                             "clipping split gradients"};
  if (intent[0] != 0) return doing.at(intent[0]);
  return fmt::format("{} {} {} elements", doing[0], intent[1], static_cast<DType>(intent[2]));
}

std::string reason_to_end() {
  if (!process.stopped_rank) return "mpi: the ranks have fallen out of step, so the job must end";
  return fmt::format("mpi: rank {} has stopped, so the job ends", *process.stopped_rank);
}

bool spans_machines() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int neighbours = 0;
  MPI_Comm_size(machine, &neighbours);
  MPI_Comm_free(&machine);
  return neighbours < process.ranks;
}

}  // namespace

void join_job(bool started_mpi) {
  process = {.id = getpid(), .started_mpi = started_mpi};
  MPI_Comm_rank(MPI_COMM_WORLD, &process.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &process.ranks);
  MPI_Comm_dup(MPI_COMM_WORLD, &process.scatters);
  MPI_Comm_dup(MPI_COMM_WORLD, &process.gathers);
  int threads = 0;
  MPI_Query_thread(&threads);
  MPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  process.works_in_background = spans_machines() && threads == MPI_THREAD_MULTIPLE;
}

bool is_finalized() {
  int finished = 0;
  MPI_Finalized(&finished);
  return finished != 0;
}

void agree(Call call, int64_t count, DType dtype) {
  if (process.out_of_step) throw Error(reason_to_end());
  const Intent own{static_cast<int64_t>(call), count, static_cast<int64_t>(dtype)};
  if (is_finalized())
    fail("mpi: rank {} is {}, but its World has ended", process.rank, describe(own));
  std::vector<Intent> all(process.ranks);
  MPI_Allgather(own.data(), 3, MPI_INT64_T, all.data(), 3, MPI_INT64_T, MPI_COMM_WORLD);
  for (int rank = 0; rank < process.ranks; ++rank) {
    if (all[rank] == own) continue;
    process.out_of_step = true;
    if (call == Call::Leave) process.stopped_rank = process.rank;
    if (all[rank][0] == static_cast<int64_t>(Call::Leave)) process.stopped_rank = rank;
    // The calls on split tensors do not look collective, so say what was waiting.
    if (process.stopped_rank && call >= Call::GatherWeights && call <= Call::CollectNorms)
      fail("{}; rank {} is {}, which every rank must do", reason_to_end(), process.rank,
           describe(own));
    if (process.stopped_rank) throw Error(reason_to_end());
    const std::string other = describe(all[rank]);
    fail("mpi: rank {} is {}, but rank {} is {}; every rank must make the same calls", process.rank,
         describe(own), rank, other == describe(own) ? "doing so with other tensors" : other);
  }
}

}  // namespace spool::mpi
