// Tuning and running a pretrained BERT, against transformers and ONNX Runtime.
#include <thread>

#include "benchmarks.hpp"
#include "process.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr int64_t tag_count = 17;

/// The treebank's sentences as pieces, in a random order.
std::vector<Tensor> draw_pieces(const data::Tokenizer& tokenizer, const std::string& folder,
                                int64_t count) {
  const std::string path = folder + "/ud-ewt/en_ewt-ud-dev.conllu";
  std::ifstream input = data::open_file(path);
  std::vector<Tensor> all;
  for (data::ConlluReader reader(input, path); const auto sentence = reader.next();) {
    std::vector<std::string> words;
    for (const data::TaggedWord& word : sentence->words()) words.push_back(word.form);
    all.push_back(tensor(tokenizer.encode_words(words).ids));
  }
  std::vector<Tensor> drawn;
  for (const int64_t i : randint(std::ssize(all), {count}).values<int64_t>())
    drawn.push_back(all[i]);
  return drawn;
}

}  // namespace

void bert(const Options& options) {
  require(!options.data.empty(), "this needs --data, for the treebank's sentences");
  set_num_threads(1);
  manual_seed(0);
  data::Pretrained folder(options.model);
  folder.config.labels.assign(tag_count, "");
  const std::vector<Tensor> sentences = draw_pieces(folder.tokenizer, options.data, 128);
  std::vector<nn::PackedSequence> batches;
  for (auto next = sentences.begin(); next != sentences.end(); next += 32)
    batches.push_back(nn::pack_sequence({next, next + 32}));
  const nn::PackedSequence all = nn::pack_sequence(sentences);
  const Handout file({{"ids", cat(sentences)}, {"lengths", tensor(all.lengths())}}, {});

  std::optional<nn::BertForTokenClassification> held;
  std::optional<optim::AdamW> optimizer;
  nn::BertForTokenClassification* model = nullptr;
  std::function<void()> epoch;
  const double peak = peak_memory_of([&] {
    model = &held.emplace(folder.config);
    folder.load(*model);
    model->train();
    epoch = [&, &adam = optimizer.emplace(model->parameters(), optim::AdamOptions{.lr = 1e-5})] {
      for (const nn::PackedSequence& ids : batches) {
        adam.zero_grad();
        nn::cross_entropy((*model)(ids).data(), remainder(ids.data(), tag_count)).backward();
        adam.step();
      }
    };
    epoch();
  });

  Process peer(
      {options.python, SPOOL_PEERS_DIR "/transformers_bert.py", options.model, file.path()});
  fmt::print("peak memory of training: spool {:.0f} MB", peak / 1e6);
  if (const auto theirs = peer.try_ask("memory"))
    fmt::print("; padded {:.0f} MB, share {:.2f}", *theirs / 1e6, peak / *theirs);
  fmt::print("\n");
  print_against(
      "training step", [&] { return seconds(epoch) / static_cast<double>(batches.size()); }, peer,
      {"padded", "grouped"}, options.rounds);

  const NoGrad guard;
  model->eval();
  const auto run = [&](const auto& inputs, int64_t count) {
    return seconds([&] {
             for (int64_t i = 0; i < count; ++i) model->bert(inputs[i]);
           }) /
           static_cast<double>(count);
  };
  print_against(
      "one sentence", [&] { return run(sentences, 32); }, peer, {"onnx 1"}, options.rounds);
  print_against("32 sentences", [&] { return run(batches, 4); }, peer, {"onnx 32"}, options.rounds);

  const auto serve = [&](int threads) {
    return seconds([&] {
      std::vector<std::jthread> workers(threads);
      for (std::jthread& worker : workers) {
        worker = std::jthread([&] {
          const NoGrad own_guard;
          for (const Tensor& ids : sentences) model->bert(ids);
        });
      }
    });
  };
  const auto times =
      in_turns({[&] { return serve(1); }, [&] { return serve(2) / 2; }}, options.rounds);
  fmt::print("two threads answer {:.2f} times as many requests as one\n",
             (times[0] / times[1]).median());
}

}  // namespace bench
