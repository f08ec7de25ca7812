#pragma once

#include <optional>

#include "spool/data/loader.hpp"
#include "spool/mpi/world.hpp"

namespace spool::mpi {
namespace detail {

/// The options with this rank's shard and the root's seed. A stream has -1 samples, and only a
/// Subset has indices.
data::DataLoaderOptions sharded(const World& world, data::DataLoaderOptions options,
                                int64_t samples, const data::Indices& indices);

}  // namespace detail

/// A DataLoader that deals each batch out over the ranks, which all hold the same dataset. Together
/// they load just what one process would, with any sampler, so `batch_size` counts them all.
///
/// It yields a `std::optional` of the batch, which is empty when there were too few samples to
/// reach this rank.
template <class D, class Collate = data::StackCollate>
auto data_loader(const World& world, D&& dataset, const data::DataLoaderOptions& options = {},
                 Collate collate_fn = {}) {
  using Alone = data::DataLoader<D, Collate>;
  auto collate_share =
      [collate_fn = std::move(collate_fn)](std::vector<typename Alone::Sample> samples) mutable {
        using Share = std::optional<typename Alone::Batch>;
        return samples.empty() ? Share() : Share(collate_fn(std::move(samples)));
      };
  auto& held = data::detail::unwrap(dataset);
  int64_t samples = -1;
  if constexpr (data::Dataset<D>) samples = static_cast<int64_t>(held.size());
  data::Indices indices;
  if constexpr (requires { indices = held.indices(); }) indices = held.indices();
  return data::DataLoader(std::forward<D>(dataset),
                          detail::sharded(world, options, samples, indices),
                          std::move(collate_share));
}

}  // namespace spool::mpi
