#pragma once

#include "settings.hpp"
#include "spool/autograd/tensor.hpp"

// What the folders of all kinds of model share.
namespace spool::data {

inline constexpr int64_t folder_version = 1;

void require_model_folder(const std::filesystem::path& folder);
/// `file` is config.json.
void require_known_version(const Settings& file);
[[noreturn]] void explain_missing_weights(const std::filesystem::path& folder);

/// Replaces the folder's model with these settings files and weights, all at once.
void write_model_folder(const std::filesystem::path& folder,
                        const std::map<std::string, std::string>& files, const TensorDict& weights);

}  // namespace spool::data
