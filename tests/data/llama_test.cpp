#include "folders.hpp"

TEST_CASE("a sharded Llama has the logits of transformers, and LoRA the gradients of PEFT") {
  const TensorDict expected = reference("lora");
  const data::PretrainedLlama folder(stored("tiny-llama"));
  const Tensor prompt = arange(5, 10);
  nn::LlamaForCausalLM model = folder.open();
  CHECK_CLOSE(model(prompt), expected.at("logits"));
  CHECK_CLOSE(folder.open(nn::Weights::Float32)(prompt), expected.at("logits"));
  CHECK(cosine_similarity(folder.open(nn::Weights::Int8)(prompt), expected.at("logits"))
            .min()
            .item() > 0.99);
  nn::KeyValueCache cache;
  model.next_logits(nn::pack_sequence({prompt.slice(0, 0, 4)}), cache);
  CHECK_CLOSE(model.next_logits(nn::pack_sequence({prompt.slice(0, 4)}), cache)[0],
              expected.at("logits")[4]);

  nn::LoRA lora(model.decoder, 2, {.alpha = 3});
  for (const Tensor& p : lora.parameters()) p.detach().copy_(0.3 * wave(p.shape()));
  const Tensor loss =
      model.loss(nn::pack_sequence({tensor({40, 41, 270, 7, 280}), tensor({99}), arange(5, 11)}),
                 nn::pack_sequence({tensor({-100, -100, 7, 280, 2}), tensor({2}),
                                    tensor({-100, -100, -100, -100, 10, 2})}));
  loss.backward();
  CHECK_CLOSE(loss, expected.at("loss"));
  CHECK(lora.parameters().size() == expected.size() - 2);
  for (auto [name, p] : lora.named_parameters()) {
    for (const auto& [ours, theirs] : {std::pair<std::string, std::string>{"out_proj", "o_proj"},
                                       {"gate", "mlp.gate_proj"},
                                       {"linear1", "mlp.up_proj"},
                                       {"linear2", "mlp.down_proj"}}) {
      if (const size_t at = name.find(ours); at != std::string::npos)
        name.replace(at, ours.size(), theirs);
    }
    CHECK_CLOSE(p.grad(), expected.at(name));
  }

  const TemporaryFolder scratch;
  const Tensor adapted = model(prompt);
  CHECK_REFUSED("merge()", folder.save(scratch / "tuned", model));
  lora.merge();
  folder.save(scratch / "tuned", model);
  const data::PretrainedLlama tuned(scratch / "tuned");
  CHECK_CLOSE(tuned.open()(prompt), adapted);
  CHECK((tuned.eos_token_ids == Ints{2} && tuned.config.tie_word_embeddings));
}

TEST_CASE("a Llama's folder is refused for what spool lacks, or for weights that do not fit") {
  const std::vector<std::pair<std::string, std::string>> changes{
      {R"({"model_type": "mistral"})", "mistral"},
      {R"({"rope_scaling": {"rope_type": "llama3"}})", "llama3"},
      {R"({"rope_parameters": {"rope_type": "yarn"}})", "yarn"},
      {R"({"attention_bias": true})", "attention_bias"},
      {R"({"head_dim": 8})", "head_dim"},
      {R"({"quantization_config": {"bits": 4}})", "quantization_config"},
      {R"({"eos_token_id": [2, 300]})", "which the tokenizer lacks"},
      {R"({"num_hidden_layers": 1})", "cannot use"},
      {R"({"num_hidden_layers": 2000000000})", "has no model.layers.2."},
      {R"({"num_key_value_heads": 4})", "config.json calls for [16, 16]"},
      {R"({"tie_word_embeddings": false})", "has no lm_head.weight"}};
  for (const auto& change : changes) {
    const Copy copy("tiny-llama");
    copy.patch("config.json", change.first);
    CHECK_REFUSED(change.second, data::PretrainedLlama(copy.path).open());
  }
  const Copy copy("tiny-llama");
  fs::remove(copy.path / "model-00002-of-00002.safetensors");
  CHECK_REFUSED("00002-of", data::PretrainedLlama(copy.path).open());
}
