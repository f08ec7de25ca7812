#pragma once

#include "spool/data/pretrained.hpp"

// config.json, read and written.
namespace spool::data {

inline bool is_distilbert(const nn::BertConfig& config) { return config.type_vocab_size == 0; }

inline const char* model_type_of(const nn::BertConfig& config) {
  return config.is_roberta ? "roberta" : is_distilbert(config) ? "distilbert" : "bert";
}

/// Also checks that the folder has weights which could be of that size.
std::pair<nn::BertConfig, Pretrained::Head> read_config(const std::filesystem::path& folder);

/// Makes the config.json and tokenizer_config.json among `files` describe this model.
void describe_model(std::map<std::string, std::string>& files, const nn::BertConfig& config,
                    Pretrained::Head head, int64_t max_length);

}  // namespace spool::data
