// A Llama of width 256, training and generating, against transformers.
#include <cmath>

#include "benchmarks.hpp"
#include "process.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr int64_t vocabulary = 4000;
constexpr int64_t batch_size = 32;
constexpr int64_t new_tokens = 256;

struct Llama : nn::LlamaForCausalLM {
  Llama()
      : LlamaForCausalLM({.vocab_size = vocabulary,
                          .hidden_size = 256,
                          .intermediate_size = 688,
                          .num_hidden_layers = 4,
                          .num_attention_heads = 4,
                          .num_key_value_heads = 2}) {}

  Tensor loss_on(const Batch& batch) const {
    return nn::cross_entropy((*this)(batch.ids).data(), batch.labels);
  }

  std::vector<nn::Hypothesis> generate(const nn::PackedSequence& prompts, int64_t tokens) const {
    nn::KeyValueCache cache;
    const auto step = [&](const nn::PackedSequence& ids) { return next_logits(ids, cache); };
    const auto select = [&](const std::vector<int64_t>& kept) { cache = cache.select(kept); };
    return nn::greedy_search({step, select}, prompts, {tokens});
  }
};

/// Draws batches, and writes them into `handout` too.
std::vector<Batch> draw_sentences(const Options& options, TensorDict& handout) {
  std::vector<Batch> batches;
  for (int i = 0; i < 4; ++i) {
    const auto lengths = draw_lengths(Lengths::Sentences, batch_size, options.data);
    const Tensor ids = randint(vocabulary, {sum(tensor(lengths)).item<int64_t>()});
    const Tensor labels = randint(vocabulary, ids.shape());
    batches.push_back({nn::pack_rows(ids, lengths), nn::pack_rows(labels, lengths).data()});
    handout[fmt::format("ids/{}", i)] = ids;
    handout[fmt::format("labels/{}", i)] = labels;
    handout[fmt::format("lengths/{}", i)] = tensor(lengths);
  }
  return batches;
}

void print_row(const std::string& work, const Timed& ours, Process* peer, int64_t rounds) {
  std::vector<Timed> sides{ours};
  if (peer != nullptr) sides.emplace_back([&] { return peer->ask(work); });
  const std::vector<Series> times = in_turns(sides, rounds);
  fmt::print("{:<12} {:9.1f}", work, 1e3 * times[0].median());
  if (peer == nullptr) return fmt::print("    (no transformers; see --python)\n");
  const Series ratios = times[1] / times[0];
  fmt::print(" {:16.1f} {:7.2f}  {:.2f} to {:.2f}\n", 1e3 * times[1].median(), ratios.median(),
             ratios.quantile(0.25), ratios.quantile(0.75));
  std::fflush(stdout);
}

}  // namespace

void llama(const Options& options) {
  set_num_threads(1);
  for (const std::string& work : options.workloads) {
    require(work == "train" || work == "generate 1" || work == "generate 32",
            "there is no work \"{}\"", work);
  }
  manual_seed(0);
  Llama model;
  TensorDict tensors = model.state_dict();
  const std::vector<Batch> batches = draw_sentences(options, tensors);
  const Handout file(tensors, {{"new_tokens", std::to_string(new_tokens)}});
  Process process({options.python, SPOOL_PEERS_DIR "/transformers_llama.py", file.path()});
  Process* const peer = process.try_ask("ready") ? &process : nullptr;
  if (peer != nullptr) {
    const double ours = model.loss_on(batches[0]).item();
    const double theirs = peer->ask("loss");
    require(std::abs(ours - theirs) < 1e-4, "spool's loss is {}, but that of transformers is {}",
            ours, theirs);
  }

  const auto row = [&](const std::string& work, const Timed& ours) {
    if (options.workloads.empty() || std::ranges::count(options.workloads, work) > 0)
      print_row(work, ours, peer, options.rounds);
  };
  fmt::print("work          spool ms  transformers ms   ratio  middle half\n");
  const std::vector<Tensor> sentences = nn::unpack_sequence(batches[0].ids);
  for (const int64_t count : {int64_t{1}, batch_size}) {
    const auto prompts = nn::pack_sequence({sentences.begin(), sentences.begin() + count});
    row(fmt::format("generate {}", count),
        [&] { return seconds([&] { model.generate(prompts, new_tokens); }); });
  }
  optim::Adam optimizer(model.parameters());
  const auto epoch = [&] {
    for (const Batch& batch : batches) {
      optimizer.zero_grad();
      model.loss_on(batch).backward();
      optimizer.step();
    }
  };
  row("train", [&] { return seconds(epoch) / static_cast<double>(batches.size()); });
}

}  // namespace bench
