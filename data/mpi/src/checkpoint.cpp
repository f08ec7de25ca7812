#include "spool/mpi/checkpoint.hpp"

#include "spool/autograd.hpp"

namespace spool::mpi {
namespace {

std::vector<data::Part> with_ranks(std::vector<data::Part> parts, TensorDict& ranks) {
  parts.emplace_back("ranks", ranks);
  return parts;
}

}  // namespace

void save_checkpoint(const World& world, const std::filesystem::path& path,
                     const std::vector<data::Part>& parts, const data::Metadata& settings) {
  const Tensor generators = zeros({world.size()}, DType::Int64);
  generators[world.rank()].copy_(current_generator().state_dict().at("state"));
  world.all_reduce(generators);
  TensorDict ranks{{"generators", generators}};
  if (world.is_root()) data::save_checkpoint(path, with_ranks(parts, ranks), settings);
  world.barrier();
}

void load_checkpoint(const World& world, const std::filesystem::path& path,
                     const std::vector<data::Part>& parts, const data::Metadata& settings) {
  TensorDict ranks;  // one process's checkpoint has none
  if (world.is_root()) data::load_checkpoint(path, with_ranks(parts, ranks), settings);
  Generator& generator = current_generator();
  std::vector<data::Part> all = with_ranks(parts, ranks);
  all.emplace_back("generator", generator);
  for (const data::Part& part : all) {
    const TensorDict state = world.broadcast(world.is_root() ? part.get() : TensorDict());
    if (!world.is_root()) part.set(state);
  }
  const auto saved = ranks.find("generators");
  if (saved != ranks.end() && saved->second.shape() == Dims{world.size()}) {
    generator.load_state_dict({{"state", saved->second[world.rank()]}});
  }
}

}  // namespace spool::mpi
