#include "spool/mpi/loader.hpp"

#include "spool/autograd.hpp"

namespace spool::mpi {

data::DataLoaderOptions detail::sharded(const World& world, data::DataLoaderOptions options,
                                        int64_t samples, const data::Indices& indices) {
  require(options.shard.count == 1,
          "mpi::data_loader: the ranks are the shards, so leave out shard");
  const auto seed = static_cast<int64_t>(options.seed ? *options.seed : current_generator().next());
  const TensorDict roots = world.broadcast(
      {{"settings", tensor({seed, samples, options.batch_size})}, {"indices", tensor(indices)}});
  const std::vector<int64_t> root = roots.at("settings").to_vector<int64_t>();
  require(
      root[1] == samples && root[2] == options.batch_size,
      "mpi::data_loader: rank {} has {} samples in batches of {}, but the root has {} in batches "
      "of {}; give every rank the same data",
      world.rank(), samples, options.batch_size, root[1], root[2]);
  require(equal(roots.at("indices"), tensor(indices)),
          "mpi::data_loader: rank {} has another subset than the root; give the split a Generator "
          "with one seed",
          world.rank());
  world.require_same("its loader's shuffle, drop_last or sampler",
                     fmt::format("{} {} {} {}", options.shuffle, options.drop_last,
                                 options.sampler != nullptr, options.batch_sampler != nullptr));
  const auto lengths = std::as_bytes(std::span(options.lengths));
  world.require_same("its loader's lengths",
                     {reinterpret_cast<const char*>(lengths.data()), lengths.size()});
  options.seed = static_cast<uint64_t>(root[0]);
  options.shard = {world.rank(), world.size()};
  return options;
}

}  // namespace spool::mpi
