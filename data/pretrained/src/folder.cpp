#include "folder.hpp"

#include <algorithm>

#include "spool/data/files.hpp"
#include "spool/data/model_folder.hpp"
#include "spool/data/safetensors.hpp"

namespace spool::data {

void require_model_folder(const std::filesystem::path& folder) {
  require(std::filesystem::is_directory(folder),
          "{} is not a folder. A pretrained model is one, with a config.json", folder.string());
  require(std::filesystem::exists(folder / "config.json"), "{} has no config.json",
          folder.string());
}

void require_known_version(const Settings& file) {
  require(file.get("spool_folder_version", folder_version) <= folder_version,
          "{} is from a newer spool", file.name);
}

void explain_missing_weights(const std::filesystem::path& folder) {
  const auto has = [&](std::string_view start, std::string_view end) {
    std::error_code ignored;
    return std::ranges::any_of(std::filesystem::directory_iterator(folder, ignored),
                               [&](const auto& entry) {
                                 const std::string name = entry.path().filename().string();
                                 return name.starts_with(start) && name.ends_with(end);
                               });
  };
  require(!has("model", ".index.json") && !has("model-0", ".safetensors"),
          "{} is sharded: its weights are in several files, which spool reads only for a Llama "
          "with a model.safetensors.index.json. Load it in "
          "transformers, and save_pretrained(folder, max_shard_size=\"100GB\") writes one "
          "model.safetensors",
          folder.string());
  require(!has("pytorch_model", ".bin"),
          "{} has its weights only as a pickle, pytorch_model.bin or its shards, which spool does "
          "not read. "
          "Load it in transformers, and save_pretrained() writes a model.safetensors",
          folder.string());
  fail("{} has no model.safetensors", folder.string());
}

void write_model_folder(const std::filesystem::path& folder,
                        const std::map<std::string, std::string>& files,
                        const TensorDict& weights) {
  std::vector<std::string> names(model_settings_files.begin(), model_settings_files.end());
  names.emplace_back("model.safetensors");
  write_folder(folder, names, [&](const std::filesystem::path& draft) {
    std::string written;
    for (const auto& [name, bytes] : files) {
      write_file(draft / name, {bytes});
      written += name + "\n";
    }
    save_safetensors(draft / "model.safetensors", weights,
                     {{"format", "pt"}, {"spool_files", written}});
  });
}

}  // namespace spool::data
