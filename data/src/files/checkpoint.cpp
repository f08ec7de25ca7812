#include "spool/data/checkpoint.hpp"

#include <set>

#include "spool/autograd/random.hpp"

namespace spool::data {
namespace {

constexpr const char* format = "spool-checkpoint";
constexpr const char* version = "1";

std::vector<Part> with_generator(std::vector<Part> parts) {
  parts.emplace_back("generator", current_generator());
  std::set<std::string> names;
  for (const Part& part : parts) {
    require(part.name.find('/') == std::string::npos && names.insert(part.name).second,
            "checkpoint: the part \"{}\" needs a name of its own, without a slash", part.name);
  }
  return parts;
}

/// The entries whose keys start with "name/", without that.
template <class Map>
Map section(const Map& all, const std::string& name) {
  Map found;
  for (const auto& [key, value] : all) {
    if (key.starts_with(name + "/")) found.emplace(key.substr(name.size() + 1), value);
  }
  return found;
}

void require_same_settings(const std::string& file, Metadata saved, Metadata given) {
  for (const auto& [key, value] : saved) given.try_emplace(key, "not set");
  std::string differences;
  for (const auto& [key, value] : given) {
    const std::string& before = saved.try_emplace(key, "not set").first->second;
    if (before != value)
      differences += fmt::format("\n  {} was {}, and is now {}", key, before, value);
  }
  require(differences.empty(),
          "{} is a checkpoint of another run; go back to its settings, or use another file{}", file,
          differences);
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings) {
  TensorDict tensors;
  for (const Part& part : with_generator(parts)) {
    for (const auto& [key, tensor] : part.get()) tensors.emplace(part.name + "/" + key, tensor);
  }
  Metadata metadata{{"format", format}, {"format_version", version}};
  for (const auto& [key, value] : settings) metadata.emplace("settings/" + key, value);
  save_safetensors(path, tensors, metadata);
}

void load_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings) {
  const std::string name = path.string();
  Safetensors file = load_safetensors(path);
  require(file.metadata["format"] == format, "{} is not a checkpoint", name);
  require(file.metadata["format_version"] == version,
          "{} has format version {}, but this spool reads only version {}; use a newer one", name,
          file.metadata["format_version"], version);
  require_same_settings(name, section(file.metadata, "settings"), settings);

  const std::vector<Part> all = with_generator(parts);
  std::vector<TensorDict> before;
  for (const Part& part : all) before.push_back(clone(part.get()));
  for (size_t i = 0; i < all.size(); ++i) {
    try {
      all[i].set(section(file.tensors, all[i].name));
    } catch (const std::exception& error) {
      for (size_t loaded = 0; loaded < i; ++loaded) all[loaded].set(before[loaded]);
      fail("{}, in its part \"{}\": {}", name, all[i].name, error.what());
    }
  }
}

}  // namespace spool::data
