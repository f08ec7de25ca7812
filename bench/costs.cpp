// Inputs on which a careless implementation takes gigabytes or minutes.
#include <iostream>

#include "benchmarks.hpp"
#include "names/corpus.hpp"
#include "process.hpp"
#include "tagger/model.hpp"
#include "timing.hpp"

namespace bench {

using namespace spool;

namespace {

void attend(const nn::ScaledDotProductOptions& options) {
  const auto tokens = [] { return randn({4, 8, 2000, 16}).requires_grad_(); };
  sum(nn::scaled_dot_product_attention(tokens(), tokens(), tokens(), options)).backward();
}

void attend_unevenly(const Tensor& keep) {
  std::vector<int64_t> lengths(64, 10);
  lengths[0] = 4000;
  const nn::PackedSequence words(randn({4630, 32}), lengths);
  const Tensor mask = ones({4000, 4000}, DType::Bool);
  sum(nn::MultiheadAttention(32, 4)(words, {.attn_mask = mask, .keep = keep}).data()).backward();
}

void spell(bool from_logits) {
  const Tensor x = randn({300, 16, 5000}).requires_grad_();
  nn::ctc_loss(from_logits ? log_softmax(x, 2) : x, randint(1, 5000, {16, 40})).backward();
}

void chain() {
  const nn::CRF crf(500);
  const Tensor emissions = randn({40, 16, 500}).requires_grad_();
  crf(emissions, crf.decode(emissions)).backward();
}

std::string checkpoint_path;

void train(bool resume) {
  nn::Linear layer(4096, 4096);
  optim::Adam adam(layer.parameters());
  const std::vector<data::Part> parts{{"model", layer}, {"optimizer", adam}};
  if (resume) data::load_checkpoint(checkpoint_path, parts);
  sum(layer(ones({1, 4096}))).backward();
  adam.step();
  data::save_checkpoint(checkpoint_path, parts);
}

void tag_long_words() {
  const tagger::Sentence sentence(40, {std::string(tagger::max_word_characters, 'a'), "X", ""});
  const auto lexicon = tagger::Lexicon::of({sentence});
  tagger::Tagger model(lexicon, {});
  model.eval();
  model.predict(tagger::batch_of({lexicon.encode(sentence)}));
}

double ask_for_sizes() {
  const data::DataLoader loader(std::vector<int64_t>(100'000), {.batch_size = 32, .shuffle = true});
  return seconds([&] {
    for (int64_t step = 0; step < loader.size();) ++step;
  });
}

double count_confusions() {
  nn::ConfusionMatrix matrix(5000);
  const Tensor labels = randint(0, 5000, {32});
  return seconds([&] { matrix.update(labels, labels); }, 20);
}

double refuse_marks() {
  std::string name = "a";
  for (int i = 0; i < 100'000; ++i) name += i < 50'000 ? "\u0301" : "\u0316";
  return seconds([&] {
    try {
      names::canonical(name, "the name");
    } catch (const Error&) {
      return;
    }
    fail("the name was not refused");
  });
}

const std::vector<std::pair<const char*, void (*)()>> peaks{
    {"attention on [4, 8, 2000, 16]", [] { attend({}); }},
    {"  with a [2000, 2000] mask", [] { attend({ones({2000, 2000}, DType::Bool)}); }},
    {"  with a [4, 1, 1, 2000] bias", [] { attend({.bias = randn({4, 1, 1, 2000})}); }},
    {"  training that bias", [] { attend({.bias = randn({4, 1, 1, 2000}).requires_grad_()}); }},
    {"MultiheadAttention with a mask, on 4,000 steps and 63 of 10", [] { attend_unevenly({}); }},
    {"  and with .keep", [] { attend_unevenly(arange(4630) != 100); }},
    {"CTC on 16 x 300 frames of 5,000 classes", [] { spell(false); }},
    {"  through log_softmax", [] { spell(true); }},
    {"a CRF of 500 tags on 640 tokens", chain},
    {"a step of Adam on 17 million weights, and save_checkpoint", [] { train(false); }},
    {"  after load_checkpoint", [] { train(true); }},
    {"the tagger on 40 of the longest words that it takes", tag_long_words},
};

const std::vector<std::pair<const char*, double (*)()>> times{
    {"loader.size() at each step of an epoch of 100,000 samples", ask_for_sizes},
    {"ConfusionMatrix::update with 5,000 classes", count_confusions},
    {"refusing a name of 100,000 combining marks", refuse_marks},
};

}  // namespace

void costs() {
  const Handout checkpoint({}, {});
  for (size_t row = 0; row < peaks.size(); ++row) {
    // A fresh process has no spare blocks from the rows before.
    const double bytes =
        Process({"/proc/self/exe", "peak"}).ask(fmt::format("{} {}", row, checkpoint.path()));
    fmt::print("{:<62}{:>8.0f} MB\n", peaks[row].first, bytes / 1e6);
  }
  for (const auto& [what, run] : times) fmt::print("{:<62}{:>8.3f} ms\n", what, 1e3 * run());
}

void serve_peak(const Options& /*options*/) {
  set_num_threads(1);
  size_t row = 0;
  std::getline(std::cin >> row >> std::ws, checkpoint_path);
  std::cout << peak_memory_of(peaks.at(row).second) << std::endl;
}

}  // namespace bench
