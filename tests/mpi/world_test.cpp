#include <thread>

#include "../../data/mpi/src/cores.hpp"
#include "mpi/job.hpp"

TEST_CASE("sums go over every rank, in every dtype and layout") {
  const int64_t ranks = world().size();
  for (const DType dtype : {DType::Int64, f32, f64}) {
    const Tensor base = reshape(arange(6, dtype), {2, 3});
    const Tensor x = (base * (world().rank() + 1)).t();
    world().all_reduce(x);
    CHECK(equal(x, base.t() * (ranks * (ranks + 1) / 2)));
  }
  CHECK_EQ(world().sum(0.5), 0.5 * static_cast<double>(ranks));
  CHECK(world().any(world().rank() == ranks - 1));
  CHECK_FALSE(world().any(false));
  CHECK_REFUSED("Bool has no sum", world().all_reduce(tensor({true})));
}

TEST_CASE("a broadcast brings names, shapes and dtypes") {
  const TensorDict sent{{"flags", tensor({true, false})},
                        {"none", zeros({0, 2})},
                        {"ü/x", wave({2, 3}).t()},
                        {"n", tensor(7)}};
  const TensorDict received =
      world().broadcast(world().is_root() ? sent : TensorDict{{"other", ones({1})}});
  CHECK_EQ(received.size(), sent.size());
  for (const auto& [name, tensor] : sent) {
    CHECK(equal(received.at(name), tensor));
    CHECK_EQ(received.at(name).dtype(), tensor.dtype());
  }
}

TEST_CASE("every rank learns that one differs") {
  world().require_same("its data", "alike");
  const int64_t last = world().size() - 1;
  if (last == 0) return;
  CHECK_REFUSED(fmt::format("rank {} differs from the root in its data", last),
                world().require_same("its data", world().rank() == last ? "b" : "a"));
  CHECK_REFUSED("shuffle", mpi::data_loader(world(), Ints(4), {.shuffle = world().is_root()}));
  CHECK_REFUSED("lengths", mpi::data_loader(world(), Ints(1), {.lengths = {world().rank()}}));
}

TEST_CASE("ranks on one machine share its CPUs") {
  const auto cpus = static_cast<int64_t>(std::thread::hardware_concurrency());
  CHECK_LE(world().sum(static_cast<double>(get_num_threads())), std::max(cpus, world().size()));
}

TEST_CASE("a CPU quota is divided among the ranks that are under it") {
  const auto share = [](const std::map<int64_t, int64_t>& quotas) {
    return mpi::share_of_quotas(MPI_COMM_WORLD, quotas);
  };
  const int64_t own_group = 100 + world().rank();
  CHECK_EQ(share({}), INT64_MAX);
  CHECK_EQ(share({{1, 12}}), 12 / world().size());
  CHECK_EQ(share({{own_group, 12}}), 12);
  CHECK_EQ(share({{1, 12}, {own_group, 5}}), std::min<int64_t>(12 / world().size(), 5));
  if (world().is_root()) {
    CHECK_EQ(share({{1, 12}}), 12);
  } else {
    CHECK_EQ(share({}), INT64_MAX);
  }
}

TEST_CASE("the ranks' shares make up each batch, with any sampler") {
  const Ints numbers = ints(arange(13));
  const Ints lengths = ints(flip(arange(1, 14), 0));
  const std::vector<data::DataLoaderOptions> ways{
      {.batch_size = 4, .shuffle = true},
      {.batch_size = 6, .shuffle = true, .lengths = lengths},
      {.batch_size = 2, .num_workers = 2, .drop_last = true},
      {.batch_size = 5, .sampler = data::WeightedRandomSampler(std::vector<double>(13, 1), 21)},
      {.batch_sampler = data::TokenBudgetBatchSampler(lengths, 20)}};
  const auto counts = [](const Tensor& batch) { return sum(one_hot(batch, 13), 0); };
  for (data::DataLoaderOptions options : ways) {
    options.seed = world().rank();  // the root's wins
    auto shared = mpi::data_loader(world(), numbers, options);
    options.seed = 0;
    data::DataLoader alone(numbers, options);
    for (int epoch = 0; epoch < 2; ++epoch) {
      auto share = shared.begin();
      for (const Tensor& batch : alone) {
        const std::optional<Tensor> mine = *share;
        const Tensor loaded = mine ? counts(*mine) : zeros({13}, DType::Int64);
        world().all_reduce(loaded);
        CHECK(equal(loaded, counts(batch)));
        ++share;
      }
      CHECK(share == shared.end());
    }
  }
}
