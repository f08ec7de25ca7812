// A pretrained Llama: greedy tokens against transformers and llama.cpp, and a LoRA step against
// PEFT.
#include <cmath>
#include <iostream>

#include "benchmarks.hpp"
#include "process.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr int64_t new_tokens = 64;
constexpr auto prompt_text = "The history of the printing press begins";

std::vector<int64_t> greedy(const nn::LlamaForCausalLM& model, const Tensor& prompt) {
  nn::KeyValueCache cache;
  const auto step = [&](const nn::PackedSequence& ids) { return model.next_logits(ids, cache); };
  return nn::greedy_search({step, [](const auto& /*kept*/) {}}, prompt, {new_tokens})[0].tokens;
}

/// The treebank's sentences as ids, in a random order.
std::vector<Tensor> sentences_of(const data::Tokenizer& tokenizer, const std::string& folder) {
  std::vector<Tensor> all, drawn;
  for (const std::string& line : data::read_lines(folder + "/ud-ewt/en_ewt-ud-dev.conllu")) {
    if (line.starts_with("# text = ")) all.push_back(tensor(tokenizer.encode(line.substr(9)).ids));
  }
  for (const int64_t i : randperm(std::ssize(all)).values<int64_t>()) drawn.push_back(all[i]);
  return drawn;
}

/// Sentence `i` is the prompt for sentence `i + 1`.
struct Completions {
  Completions(const std::vector<Tensor>& sentences, size_t first, size_t count) {
    for (size_t i = first; i < first + 2 * count; i += 2) {
      const Tensor &prompt = sentences[i], &completion = sentences[i + 1];
      ids.push_back(cat({prompt, completion}).slice(0, 0, -1));
      targets.push_back(cat({full({prompt.numel() - 1}, -100), completion}));
    }
  }
  Tensor loss(const nn::LlamaForCausalLM& model) const {
    return model.loss(nn::pack_sequence(ids), nn::pack_sequence(targets));
  }

  std::vector<Tensor> ids, targets;
};

/// Of a fresh process.
double peak_megabytes(const Options& options, const std::string& work) {
  return Process({"/proc/self/exe", "smol-peak", "--model", options.model, "--data", options.data})
             .ask(work) /
         1e6;
}

class LoRAStep {
 public:
  explicit LoRAStep(const data::PretrainedLlama& folder) : model_(folder.open()) {}
  void operator()(const Completions& batch) {
    optimizer_.zero_grad();
    batch.loss(model_).backward();
    optimizer_.step();
  }

 private:
  nn::LlamaForCausalLM model_;
  nn::LoRA lora_{model_.decoder, 8};
  optim::AdamW optimizer_{lora_.parameters(), {.lr = 1e-4}};
};

}  // namespace

void serve_llama_peak(const Options& options) {
  set_num_threads(1);
  std::string work;
  std::getline(std::cin, work);
  const data::PretrainedLlama folder(options.model);
  if (work == "lora") {
    LoRAStep{folder}({sentences_of(folder.tokenizer, options.data), 0, 16});
  } else {
    greedy(folder.open(work == "int8" ? nn::Weights::Int8 : nn::Weights::BFloat16),
           tensor(folder.tokenizer.encode(prompt_text).ids));
  }
  fmt::print("{}\n", peak_memory_so_far());
}

void pretrained_llama(const Options& options) {
  require(!options.data.empty(), "this needs --data, for the treebank's sentences");
  set_num_threads(1);
  const data::PretrainedLlama folder(options.model);
  const std::vector<Tensor> sentences = sentences_of(folder.tokenizer, options.data);
  const Completions batch(sentences, 0, 16);
  const Tensor prompt = tensor(folder.tokenizer.encode(prompt_text).ids);
  const nn::LlamaForCausalLM exact = folder.open(nn::Weights::BFloat16),
                             small = folder.open(nn::Weights::Int8);
  const Handout file({{"prompt", prompt},
                      {"logits", exact(prompt)},
                      {"greedy", tensor(greedy(exact, prompt))},
                      {"ids", nn::pad_sequence(batch.ids, {true, -1}).data()},
                      {"targets", nn::pad_sequence(batch.targets, {true, -100}).data()}},
                     {});
  Process peer({options.python, SPOOL_PEERS_DIR "/peft_llama.py", options.model, file.path()});
  if (const auto gap = peer.try_ask("logits"))
    fmt::print("logits within {:.1e}; {} of {} greedy tokens differ\n", *gap, peer.ask("differing"),
               new_tokens);

  const Completions scored(sentences, 32, 200);
  fmt::print("perplexity: bfloat16 {:.3f}, int8 {:.3f}\n", std::exp(scored.loss(exact).item()),
             std::exp(scored.loss(small).item()));
  for (const std::string form : {"bfloat16", "int8"}) {
    const auto run = [&] {
      return seconds([&] { greedy(form == "int8" ? small : exact, prompt); });
    };
    print_against(fmt::format("{} greedy tokens, {}, in {:.0f} MB", new_tokens, form,
                              peak_megabytes(options, form)),
                  run, peer, {"transformers", form == "int8" ? "llama_cpp Q8_0" : "llama_cpp F16"},
                  options.rounds);
  }

  LoRAStep step(folder);
  const auto in_precision = [&](Precision precision) {
    set_float32_matmul_precision(precision);
    print_against(
        fmt::format("a LoRA step on {} tokens, {}", cat(batch.ids).numel(),
                    precision == Precision::Medium ? "Medium" : "Highest"),
        [&] { return seconds([&] { step(batch); }); }, peer,
        {"peft float32", "peft autocast", "peft bfloat16"}, options.rounds);
  };
  in_precision(Precision::Highest);
  in_precision(Precision::Medium);
  fmt::print("its peak memory: spool {:.0f} MB", peak_megabytes(options, "lora"));
  for (const std::string mode : {"float32", "autocast", "bfloat16"}) {
    Process fresh({options.python, SPOOL_PEERS_DIR "/peft_llama.py", options.model, file.path()});
    if (const auto bytes = fresh.try_ask("memory " + mode))
      fmt::print("; {} {:.0f} MB", mode, *bytes / 1e6);
  }
  fmt::print("\n");
}

}  // namespace bench
