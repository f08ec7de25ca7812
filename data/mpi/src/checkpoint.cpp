#include "spool/mpi/checkpoint.hpp"

#include "spool/autograd.hpp"

namespace spool::mpi {
namespace {

std::vector<data::Part> with_ranks(std::vector<data::Part> parts, TensorDict& ranks) {
  parts.emplace_back("ranks", ranks).required = false;
  return parts;
}

/// An optimizer whose updates are split gathers its state when asked for it, which takes all ranks.
/// After that the root can ask alone.
void make_whole(const std::vector<data::Part>& parts) {
  for (const data::Part& part : parts) part.get();
}

/// One tensor at a time, because a broadcast copies what it sends.
void send_from_root(const World& world, const data::Part& part) {
  const TensorDict own = world.is_root() ? part.get() : TensorDict();
  TensorDict keys;
  for (const auto& [key, tensor] : own) keys.emplace(key, empty({0}));
  TensorDict state = world.broadcast(keys);
  for (auto& [key, tensor] : state) {
    const TensorDict one =
        world.broadcast(world.is_root() ? TensorDict{{key, own.at(key)}} : TensorDict());
    if (!world.is_root()) tensor = one.at(key);
  }
  if (!world.is_root()) part.set(state);
}

}  // namespace

void save_checkpoint(const World& world, const std::filesystem::path& path,
                     const std::vector<data::Part>& parts, const data::Metadata& settings) {
  make_whole(parts);
  const Tensor generators = zeros({world.size()}, DType::Int64);
  generators[world.rank()].copy_(current_generator().state_dict().at("state"));
  world.all_reduce(generators);
  TensorDict ranks{{"generators", generators}};
  if (world.is_root()) data::save_checkpoint(path, with_ranks(parts, ranks), settings);
  world.barrier();
}

void load_checkpoint(const World& world, const std::filesystem::path& path,
                     const std::vector<data::Part>& parts, const data::Metadata& settings) {
  make_whole(parts);  // a load that fails puts back what there was
  TensorDict ranks;   // one process's checkpoint has none
  if (world.is_root()) data::load_checkpoint(path, with_ranks(parts, ranks), settings);
  Generator& generator = current_generator();
  std::vector<data::Part> all = with_ranks(parts, ranks);
  all.emplace_back("generator", generator);
  for (const data::Part& part : all) send_from_root(world, part);
  const auto saved = ranks.find("generators");
  if (saved != ranks.end() && saved->second.shape() == Dims{world.size()}) {
    generator.load_state_dict({{"state", saved->second[world.rank()]}});
  }
}

}  // namespace spool::mpi
