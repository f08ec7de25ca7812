#pragma once

#include "spool/data/pretrained.hpp"

// config.json, read and written.
namespace spool::data {

inline bool is_distilbert(const nn::BertConfig& config) { return config.type_vocab_size == 0; }

/// Also checks that the folder has weights which could be of that size.
std::pair<nn::BertConfig, Pretrained::Head> read_config(const std::filesystem::path& folder);

/// `config_json` with this head and these labels.
std::string with_head(const std::string& config_json, const nn::BertConfig& config,
                      Pretrained::Head head);

}  // namespace spool::data
