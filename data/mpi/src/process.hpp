#pragma once

#include <mpi.h>
#include <sys/types.h>

#include <optional>

#include "spool/autograd/dtype.hpp"

// This process's place in the job, and the check that keeps the ranks in step.
namespace spool::mpi {

/// What outlasts a World, since `exit` passes over its destructor.
struct Process {
  pid_t id = 0;
  int rank = 0;
  int ranks = 1;
  int worlds = 0;
  int64_t parameters = 0;
  bool started_mpi = false;
  /// Whether there is a network to attend to, and MPI lets other threads do that.
  bool works_in_background = false;
  bool out_of_step = false;
  std::optional<int> stopped_rank{};
  /// Calls on one communicator must start in one order on all the ranks. How the two halves of
  /// different sums interleave is a matter of timing, so each half has its own.
  MPI_Comm scatters{};
  MPI_Comm gathers{};
};

inline Process process;

/// Fills in `process`. Collective.
void join_job(bool started_mpi);

bool is_finalized();

/// The most elements that one call moves, so that an `int` can count their bytes.
inline constexpr int64_t most_elements = int64_t{1} << 27;

enum class Call : uint8_t {
  AllReduce,
  Broadcast,
  Barrier,
  SumGradients,
  GatherWeights,
  GatherGradient,
  GatherState,
  CollectNorms,
  Leave,
};

/// Throws unless every rank is making this call, with these sizes.
void agree(Call call, int64_t count = 0, DType dtype = DType::Bool);

inline MPI_Datatype mpi_type(DType dtype) {
  return dtype == DType::Float32 ? MPI_FLOAT : dtype == DType::Float64 ? MPI_DOUBLE : MPI_INT64_T;
}

}  // namespace spool::mpi
