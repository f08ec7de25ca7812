#pragma once

#include <map>

#include "spool/data/tokenizer.hpp"
#include "spool/nn/frozen.hpp"
#include "spool/nn/llama.hpp"

namespace spool::data {

/// A Hugging Face folder that holds a LlamaForCausalLM, in one file or in shards.
class PretrainedLlama {
 public:
  /// Reads the settings and the tokenizer. A setting that spool lacks is an Error that names it.
  explicit PretrainedLlama(const std::filesystem::path& folder);

  /// The model, frozen and in `eval()` mode. Its matrices are read a few rows at a time, into that
  /// form. With none, each is BFloat16 if the file has that, and otherwise Float32.
  nn::LlamaForCausalLM open(std::optional<nn::Weights> weights = {}) const;

  /// Writes a Float32 folder that transformers opens, as `Pretrained::save` does. The model must
  /// have this folder's sizes, and any LoRA must be merged.
  void save(const std::filesystem::path& folder, const nn::LlamaForCausalLM& model) const;

  const nn::LlamaConfig config;
  Tokenizer tokenizer;
  /// Any of these ends a text.
  std::vector<int64_t> eos_token_ids;
  std::optional<int64_t> bos_token_id;

 private:
  std::filesystem::path folder_;
  /// The bytes of config.json and generation_config.json.
  std::map<std::string, std::string> files_;
};

}  // namespace spool::data
