// MPI's default error handler ends the job with a message, so no return code is checked.
#include "spool/mpi/world.hpp"

#include <mpi.h>

#include <cstdio>

#include "cores.hpp"
#include "spool/autograd.hpp"

namespace spool::mpi {

enum class World::Call : uint8_t { AllReduce, Broadcast, Barrier, Leave };

namespace {

/// A Call, a count of elements and their dtype.
using Intent = std::array<int64_t, 3>;

std::string describe(const Intent& intent) {
  constexpr std::array doing{"is summing", "is broadcasting", "is at a barrier"};
  if (intent[0] != 0) return doing.at(intent[0]);
  return fmt::format("{} {} {} elements", doing[0], intent[1], static_cast<DType>(intent[2]));
}

/// Calls `f(first element, count)` on pieces that an `int` can count.
template <class T, class F>
void in_pieces(std::span<T> values, const F& f) {
  constexpr size_t most = size_t{1} << 27;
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

}  // namespace

World::World() {
  int started = 0;
  int finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  require(finished == 0,
          "mpi::World: MPI can start only once, so keep one World for the whole program");
  started_mpi_ = started == 0;
  int provided = 0;
  if (started_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  set_num_threads(std::min(get_num_threads(), share_of_cpus()));
}

World::~World() {
  int finished = 0;
  MPI_Finalized(&finished);
  // An exception must reach its handler to be shown. After that, to exit without finalising ends
  // the job; but a program that started MPI will finalise it, so then the others must be told.
  const bool unwinding = std::uncaught_exceptions() > exceptions_at_start_;
  if (finished != 0 || (unwinding && started_mpi_)) return;
  try {
    if (!out_of_step_) agree(Call::Leave);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  if (unwinding) return;
  std::fflush(nullptr);
  if (out_of_step_) MPI_Abort(MPI_COMM_WORLD, 1);
  if (started_mpi_) MPI_Finalize();
}

void World::agree(Call call, int64_t count, DType dtype) const {
  require(!out_of_step_, "mpi: the ranks have fallen out of step, so the job must end");
  const Intent own{static_cast<int64_t>(call), count, static_cast<int64_t>(dtype)};
  std::vector<Intent> all(size_);
  MPI_Allgather(own.data(), 3, MPI_INT64_T, all.data(), 3, MPI_INT64_T, MPI_COMM_WORLD);
  for (int rank = 0; rank < size_; ++rank) {
    if (all[rank] == own) continue;
    out_of_step_ = true;
    const bool stopped = all[rank][0] == static_cast<int64_t>(Call::Leave);
    require(call != Call::Leave && !stopped, "mpi: rank {} has stopped, so the job ends",
            stopped ? rank : rank_);
    fail("mpi: rank {} {}, but rank {} {}; every rank must make the same calls", rank_,
         describe(own), rank, describe(all[rank]));
  }
}

void World::all_reduce(const Tensor& tensor) const {
  require(tensor.dtype() != DType::Bool, "all_reduce: Bool has no sum; convert it with .to()");
  tensor.write([&]<class T>(std::span<T> values) {
    agree(Call::AllReduce, tensor.numel(), tensor.dtype());
    in_pieces(values, [](T* data, int count) {
      MPI_Datatype type = std::same_as<T, float>    ? MPI_FLOAT
                          : std::same_as<T, double> ? MPI_DOUBLE
                                                    : MPI_INT64_T;
      MPI_Allreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, MPI_COMM_WORLD);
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

}  // namespace spool::mpi
