// MPI's default error handler ends the job with a message, so no return code is checked.
#include "spool/mpi/world.hpp"

#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cores.hpp"
#include "process.hpp"
#include "spool/autograd.hpp"
#include "watchdog.hpp"

namespace spool::mpi {
namespace {

/// Calls `f(first element, count)` on pieces that an `int` can count.
template <class T, class F>
void in_pieces(std::span<T> values, const F& f) {
  constexpr auto most = static_cast<size_t>(most_elements);
  for (size_t at = 0; at < values.size(); at += most)
    f(values.data() + at, static_cast<int>(std::min(most, values.size() - at)));
}

template <class T>
void from_root(std::span<T> values) {
  in_pieces(values, [](T* data, int count) {
    MPI_Bcast(data, count * int{sizeof(T)}, MPI_BYTE, 0, MPI_COMM_WORLD);
  });
}

/// The root's string or vector.
template <class Sequence>
Sequence roots(Sequence values) {
  size_t count = values.size();
  from_root(std::span(&count, 1));
  values.resize(count);
  from_root(std::span(values.data(), count));
  return values;
}

/// Any rank may be the first to end the job, and its program may have hidden the error, so each
/// gives the reason.
void announce_leaving() {
  try {
    agree(Call::Leave);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
}

void leave(bool finalize) {
  announce_leaving();
  std::fflush(nullptr);
  if (process.out_of_step) std::_Exit(1);  // MPICH's MPI_Abort may drop what was just printed
  if (finalize) MPI_Finalize();
}

/// MPICH's launcher takes a rank that exits with 0 for a success, and stops the others in silence.
void leave_at_exit(int status, void* /*unused*/) {
  const bool in_a_job = process.worlds > 0 || process.started_mpi;
  if (status != 0 || getpid() != process.id || !in_a_job || is_finalized()) return;
  int may_call_mpi = 0;
  MPI_Is_thread_main(&may_call_mpi);
  if (may_call_mpi != 0) return leave(process.started_mpi);
  std::fprintf(stderr, "mpi: rank %d has stopped, so the job ends\n", process.rank);
  std::fflush(nullptr);
  std::_Exit(1);
}

}  // namespace

World::World() {
  require(!is_finalized(),
          "mpi::World: MPI can start only once, so keep one World for the whole program");
  int started = 0;
  MPI_Initialized(&started);
  started_mpi_ = started == 0;
  int provided = 0;
  if (started_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  if (process.id == 0) {
    join_job(started_mpi_);
    if (process.works_in_background) start_watchdog();
    if (size_ > 1) on_exit(leave_at_exit, nullptr);
  }
  set_num_threads(std::min(get_num_threads(), share_of_cpus()));
  ++process.worlds;
}

World::~World() {
  --process.worlds;
  if (is_finalized()) return;
  // An exception must reach its handler to be shown. After that, to exit without finalising ends
  // the job; but a program that started MPI will finalise it, so then the others must be told.
  if (std::uncaught_exceptions() <= exceptions_at_start_) {
    leave(started_mpi_);
  } else if (!started_mpi_) {
    announce_leaving();
  }
}

void World::all_reduce(const Tensor& tensor) const {
  require(tensor.dtype() != DType::Bool, "all_reduce: Bool has no sum; convert it with .to()");
  tensor.write([&]<class T>(std::span<T> values) {
    agree(Call::AllReduce, tensor.numel(), tensor.dtype());
    in_pieces(values, [](T* data, int count) {
      MPI_Allreduce(MPI_IN_PLACE, data, count, mpi_type(dtype_of<T>()), MPI_SUM, MPI_COMM_WORLD);
    });
  });
}

double World::sum(double value) const {
  const Tensor total = tensor(value, DType::Float64);
  all_reduce(total);
  return total.item();
}

bool World::any(bool condition) const {
  const Tensor count = tensor(condition, DType::Int64);
  all_reduce(count);
  return count.item<bool>();
}

TensorDict World::broadcast(const TensorDict& tensors) const {
  agree(Call::Broadcast);
  const TensorDict sent = is_root() ? clone(tensors) : TensorDict();
  auto left = std::ssize(sent);
  from_root(std::span(&left, 1));
  TensorDict received;
  for (auto entry = sent.begin(); left > 0; --left) {
    auto [name, tensor] = is_root() ? *entry++ : TensorDict::value_type("", empty({0}));
    DType dtype = tensor.dtype();
    from_root(std::span(&dtype, 1));
    const Dims shape = roots<std::vector<int64_t>>(tensor.shape());
    if (!is_root()) tensor = empty(shape, dtype);
    tensor.write([](auto values) { from_root(values); });
    received.emplace(roots(name), tensor);
  }
  return received;
}

void World::barrier() const { agree(Call::Barrier); }

void World::require_same(std::string_view what, std::string_view value) const {
  agree(Call::Broadcast);
  const std::string expected = roots(std::string(value));
  const Tensor differs = zeros({size_}, DType::Int64);
  differs[rank_].fill_(value == expected ? 0 : 1);
  all_reduce(differs);
  require(!spool::any(differs != 0).item<bool>(),
          "mpi: rank {} differs from the root in {}; give every rank the same data and settings",
          argmax(differs).item<int64_t>(), what);
}

}  // namespace spool::mpi
