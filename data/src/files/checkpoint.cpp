#include "spool/data/checkpoint.hpp"

#include <algorithm>
#include <set>

#include "safetensors/reader.hpp"
#include "spool/autograd.hpp"
#include "spool/data/files.hpp"

namespace spool::data {
namespace {

constexpr const char* format = "spool-checkpoint";
constexpr const char* version = "2";  // 1 has no names in an optimizer's state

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

void require_checkpoint(const std::string& file, Metadata metadata) {
  require(metadata["format"] == format, "{} is not a checkpoint", file);
  const std::string& found = metadata["format_version"];
  require(found == "1" || found == version,
          "{} has format version {}, but this spool reads only up to {}; use a newer one", file,
          found, version);
}

/// The object behind a part, if it is loaded as a `T`. Else null.
template <class T>
T* object_of(const Part& part) {
  const auto* set = part.set.target<detail::SetState<T>>();
  return set == nullptr ? nullptr : set->object;
}

bool same_state(const TensorDict& a, const TensorDict& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && equal(x.second, y.second);
  });
}

using StoredTensors = std::map<std::string, const StoredTensor*>;

/// One part on its way from the file. Until `finish`, it can be undone.
class PartLoad {
 public:
  PartLoad(const Part& part, const SafetensorsReader& file, StoredTensors stored)
      : part_(&part),
        file_(&file),
        stored_(std::move(stored)),
        module_(object_of<nn::Module>(part)),
        replaces_(object_of<optim::Optimizer>(part) != nullptr ||
                  object_of<TensorDict>(part) != nullptr) {
    if (module_ != nullptr) return;
    before_ = replaces_ ? part.get() : clone(part.get());
    for (const auto& [key, tensor] : stored_) state_.emplace(key, file.read(*tensor));
  }

  /// Throws if the state does not fit. A module is only checked, so its weights need no copy.
  void begin() const {
    if (module_ == nullptr) return part_->adopt(state_);
    TensorDict shapes;
    for (const auto& [key, tensor] : stored_)
      shapes.emplace(key, zeros({}, tensor->type->dtype).expand(tensor->shape));
    check_state_dict("module", module_->state_dict(), shapes);
  }

  /// A part that is as it was is left alone, since it may refuse again or be in a loop.
  void undo() const {
    if (module_ == nullptr && (replaces_ || !same_state(part_->get(), before_)))
      part_->adopt(before_);
  }

  /// `weights_changed` is carried through the parts, as one may derive something from the weights.
  void finish(bool& weights_changed) const {
    if (module_ != nullptr) {
      begin();  // in case another part has reshaped it
      for (const auto& [key, weight] : module_->state_dict())
        file_->read_into(*stored_.at(key), weight);
      weights_changed = true;
    } else if (weights_changed && !replaces_) {
      part_->set(state_);
    }
  }

 private:
  const Part* part_;
  const SafetensorsReader* file_;
  StoredTensors stored_;
  nn::Module* module_;
  /// Whether the part takes new tensors, and so leaves its old ones as they were.
  bool replaces_;
  TensorDict before_;
  TensorDict state_;
};

}  // namespace

void Part::adopt(const TensorDict& state) const {
  auto* optimizer = object_of<optim::Optimizer>(*this);
  if (optimizer == nullptr) return set(state);
  optimizer->adopt_state_dict(state);
}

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
  std::ifstream input = open_file(path);
  const SafetensorsReader file(input, name);
  require_checkpoint(name, file.header().metadata);
  require_same_settings(name, section(file.header().metadata, "settings"), settings);

  StoredTensors stored;
  for (const StoredTensor& tensor : file.header().tensors) stored.emplace(tensor.name, &tensor);
  const std::vector<Part> all = with_generator(parts);
  std::vector<PartLoad> loads;
  for (const Part& part : all) loads.emplace_back(part, file, section(stored, part.name));
  for (size_t i = 0; i < all.size(); ++i) {
    try {
      loads[i].begin();
    } catch (const std::exception& error) {
      for (size_t begun = 0; begun <= i; ++begun) loads[begun].undo();
      fail("{}, in its part \"{}\": {}", name, all[i].name, error.what());
    }
  }
  bool weights_changed = false;
  for (const PartLoad& load : loads) load.finish(weights_changed);
}

}  // namespace spool::data
