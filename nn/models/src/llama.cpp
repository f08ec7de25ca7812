#include "spool/nn/llama.hpp"

#include "spool/autograd.hpp"
#include "spool/nn/init.hpp"
#include "spool/nn/loss.hpp"
#include "spool/nn/pooling.hpp"

namespace spool::nn {

LlamaForCausalLM::LlamaForCausalLM(const LlamaConfig& config)
    : embed_tokens(config.vocab_size, config.hidden_size),
      decoder(config.hidden_size, config.num_attention_heads, config.num_hidden_layers,
              {.dim_feedforward = config.intermediate_size,
               .dropout = 0,
               .activation = Activation::SiLU,
               .layer_norm_eps = config.rms_norm_eps,
               .batch_first = true,
               .norm_first = true,
               .bias = false,
               .norm = Norm::RMS,
               .gated = true,
               .num_kv_heads = config.num_key_value_heads,
               .rope_theta = config.rope_theta,
               .final_norm = true,
               .attention_dropout = config.attention_dropout}),
      lm_head(config.hidden_size, config.vocab_size, {.bias = false}) {
  init::normal_(embed_tokens.weight, 0, 0.02);
  if (config.tie_word_embeddings) lm_head.weight = embed_tokens.weight;
}

void LlamaForCausalLM::visit(Visitor& v) {
  v("embed_tokens", embed_tokens);
  v("decoder", decoder);
  v("lm_head", lm_head);
}

Tensor LlamaForCausalLM::next_logits(const PackedSequence& ids, KeyValueCache& cache) const {
  auto [hidden, next] = decoder(embed_tokens(ids), cache);
  cache = std::move(next);
  return lm_head(last_step(hidden));
}

Tensor LlamaForCausalLM::loss(const PackedSequence& ids, const PackedSequence& targets) const {
  require(ids.lengths() == targets.lengths(),
          "LlamaForCausalLM::loss: each sequence needs one target for each of its ids");
  const Tensor counts = targets.data() != -100;
  const Tensor hidden = decoder(embed_tokens(ids), {.is_causal = true}).data()[counts];
  return linear_cross_entropy(hidden, lm_head.weight, {}, targets.data()[counts]);
}

}  // namespace spool::nn
