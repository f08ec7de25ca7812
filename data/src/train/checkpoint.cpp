#include "spool/data/checkpoint.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "formats/safetensors/reader.hpp"
#include "spool/autograd.hpp"
#include "spool/data/files.hpp"
#include "training/settings.hpp"

namespace spool::data {
namespace {

constexpr const char* format = "spool-checkpoint";
// 2 does not list its parts, and has no gradients and no parts' settings. 1 also has no names in an
// optimizer's state.
constexpr const char* version = "3";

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

void require_same_settings(const std::string& file, const Metadata& saved, const Metadata& given) {
  const std::string differences = differences_between(saved, given);
  require(differences.empty(),
          "{} is a checkpoint of another run; go back to its settings, or use another file{}", file,
          spool::detail::Lines{differences});
}

void require_checkpoint(const std::string& file, Metadata metadata) {
  require(metadata["format"] == format, "{} is not a checkpoint", file);
  const std::string& found = metadata["format_version"];
  require(found == "1" || found == "2" || found == version,
          "{} has format version {}, but this spool reads only up to {}; use a newer one", file,
          found, version);
}

bool same_state(const TensorDict& a, const TensorDict& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && equal(x.second, y.second);
  });
}

using StoredTensors = std::map<std::string, const StoredTensor*>;

/// Those of `parts` that the file has. Throws if it lacks one that is required.
std::vector<Part> saved_parts(const std::string& file, const Metadata& metadata,
                              const StoredTensors& stored, std::vector<Part> parts) {
  std::set<std::string> saved;
  for (const auto& [name, unused] : section(metadata, "parts")) saved.insert(name);
  const bool is_listed = !saved.empty();  // an older file shows only the parts that had tensors
  for (const auto& [key, tensor] : stored) saved.insert(key.substr(0, key.find('/')));
  // A part that has no state may go without, unless the file has one that it may be a misspelling
  // of.
  const bool all_asked_for =
      std::ssize(saved) ==
      std::ranges::count_if(parts, [&](const Part& part) { return saved.contains(part.name); });
  for (const Part& part : parts) {
    if (all_asked_for && !(is_listed && part.replaces) && !saved.contains(part.name) &&
        part.get().empty())
      saved.insert(part.name);
  }
  std::erase_if(parts, [&](const Part& part) {
    require(!part.required || saved.contains(part.name), "{} has no part \"{}\"; its parts are {}",
            file, part.name, fmt::to_string(fmt::join(saved, ", ")));
    return !saved.contains(part.name);
  });
  return parts;
}

/// One part on its way from the file. Until `finish`, it can be undone.
class PartLoad {
 public:
  PartLoad(const Part& part, const SafetensorsReader& file, StoredTensors stored)
      : part_(&part), file_(&file), stored_(std::move(stored)) {
    if (in_place_) return;
    before_ = part.replaces ? part.get() : clone(part.get());
    for (const auto& [key, tensor] : stored_) state_.emplace(key, file.read(*tensor));
  }

  /// Throws if the state does not fit. A module is only checked, so its weights need no copy.
  void begin() const {
    if (!in_place_) return part_->set(state_);
    TensorDict shapes;
    for (const auto& [key, tensor] : stored_)
      shapes.emplace(key, zeros({}, tensor->type->dtype).expand(tensor->shape));
    const auto ties = nn::detail::Members::ties(*part_->module);
    for (const auto& tie : ties) {
      for (const std::string& key : tie) {
        if (stored_.contains(key)) shapes[key] = file_->read(*stored_.at(key));
      }
    }
    check_state_dict("module", part_->get(), nn::detail::Members::agreed(ties, shapes));
  }

  /// A part that is as it was is left alone, since it may refuse again or be in a loop.
  void undo() const {
    if (!in_place_ && (part_->replaces || !same_state(part_->get(), before_))) part_->set(before_);
  }

  /// `weights_changed` is carried through the parts, as one may derive something from the weights.
  void finish(bool& weights_changed) const {
    if (in_place_) {
      begin();  // in case another part has reshaped it
      const TensorDict weights = part_->get();
      for (const auto& [key, tensor] : stored_) file_->read_into(*tensor, weights.at(key));
      weights_changed = true;
    } else if (weights_changed && !part_->replaces) {
      part_->set(state_);
    }
  }

 private:
  const Part* part_;
  const SafetensorsReader* file_;
  StoredTensors stored_;
  bool in_place_ =
      part_->module != nullptr && !nn::detail::Members::has_frozen_matrix(*part_->module);
  TensorDict before_;
  TensorDict state_;
};

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings) {
  TensorDict tensors;
  Metadata metadata{{"format", format}, {"format_version", version}};
  for (const Part& part : with_generator(parts)) {
    metadata.emplace("parts/" + part.name, "");
    for (const auto& [key, tensor] : part.get()) tensors.emplace(part.name + "/" + key, tensor);
  }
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
  const std::vector<Part> all =
      saved_parts(name, file.header().metadata, stored, with_generator(parts));
  std::vector<PartLoad> loads;
  for (const Part& part : all) loads.emplace_back(part, file, section(stored, part.name));
  for (size_t i = 0; i < all.size(); ++i) {
    try {
      loads[i].begin();
    } catch (const std::exception& error) {
      for (size_t begun = 0; begun <= i; ++begun) loads[begun].undo();
      fail("{}, in its part \"{}\": {}", name, all[i].name, spool::detail::Lines{error.what()});
    }
  }
  bool weights_changed = false;
  for (const PartLoad& load : loads) load.finish(weights_changed);
}

}  // namespace spool::data
