#pragma once

#include "spool/nn/transformer.hpp"

namespace spool::nn {

/// The names and defaults are those of transformers' LlamaConfig.
struct LlamaConfig {
  int64_t vocab_size = 32'000;
  int64_t hidden_size = 4096;
  int64_t intermediate_size = 11'008;
  int64_t num_hidden_layers = 32;
  int64_t num_attention_heads = 32;
  std::optional<int64_t> num_key_value_heads{};
  int64_t max_position_embeddings = 2048;
  double rms_norm_eps = 1e-6;
  double rope_theta = 10'000;
  double attention_dropout = 0;
  bool tie_word_embeddings = false;
};

/// Llama's decoder, on Int64 token ids. `data::PretrainedLlama` opens one from a folder.
class LlamaForCausalLM : public Module {
 public:
  explicit LlamaForCausalLM(const LlamaConfig& config);
  void visit(Visitor& v) override;

  /// The logits after every token. A bare tensor of ids is `[steps]`, or `[batch, steps]`.
  template <Input X>
  X operator()(const X& ids) const {
    return lm_head(decoder(embed_tokens(ids), {.is_causal = true}));
  }
  /// For a search: reads more tokens, and gives `[sequences, vocabulary]` logits for the next.
  Tensor next_logits(const PackedSequence& ids, KeyValueCache& cache) const;
  /// The cross-entropy of the token in `targets` that should follow each of `ids`. Where a target
  /// is -100, no logits are computed.
  Tensor loss(const PackedSequence& ids, const PackedSequence& targets) const;

  Embedding embed_tokens;
  TransformerEncoder decoder;
  Linear lm_head;
};

}  // namespace spool::nn
