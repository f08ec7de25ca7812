#include <cmath>
#include <spool/data.hpp>

#include "common/command_line.hpp"
#include "common/monitor.hpp"
#include "seq2seq/dates.hpp"
#include "seq2seq/model.hpp"

namespace seq2seq {
namespace {

constexpr int64_t max_letters = 14;

struct Options {
  int64_t train = 6000;
  int64_t test = 500;
  int64_t epochs = 4;
  int64_t beam = 4;
  int64_t seed = 0;
  int64_t threads = get_num_threads();
  std::string tensorboard;
};

/// The source, what the decoder is given, and what it should answer.
using Sample = std::tuple<Tensor, Tensor, Tensor>;

Sample encode(const Date& date, const data::Vocabulary& alphabet) {
  const Tensor target = alphabet.encode(data::characters(date.iso));
  return {alphabet.encode(data::characters(date.written)), pad(target, {1, 0}, {boundary}),
          pad(target, {0, 1}, {boundary})};
}

void fit(Translator& model, const std::vector<Sample>& samples, const Options& options) {
  data::DataLoader loader(samples, {.batch_size = 32, .shuffle = true}, data::PackCollate{});
  optim::Adam optimizer(model.parameters(), {.lr = 1e-2});
  optim::CosineAnnealingLR schedule(optimizer, options.epochs * loader.size());
  examples::Monitor monitor(options.epochs, loader.size(), options.tensorboard);
  while (monitor.begin_epoch()) {
    for (const auto& [sources, given, wanted] : loader) {
      optimizer.zero_grad();
      const Tensor loss =
          nn::cross_entropy(model.decode(given, model.encode(sources)).logits, wanted);
      loss.backward();
      optim::clip_grad_norm_(model.parameters(), 1.0);
      optimizer.step();
      schedule.step();
      monitor.end_step(loss.item());
    }
    monitor.end_epoch();
  }
}

nn::PackedSequence boundaries(int64_t count) {
  return {full({count}, boundary), std::vector<int64_t>(count, 1)};
}

std::vector<std::vector<nn::Hypothesis>> beam_search(const Translator& model,
                                                     const nn::PackedSequence& sources,
                                                     int64_t width) {
  return nn::beam_search(model.stepper(sources), boundaries(sources.size()),
                         {.max_new_tokens = max_letters,
                          .eos_token_id = boundary,
                          .num_beams = width,
                          .length_penalty = 0});
}

void print_exact_matches(const Translator& model, const std::vector<Sample>& samples,
                         int64_t width) {
  int64_t by_greedy = 0;
  int64_t by_beam = 0;
  for (const auto& [sources, given, wanted] :
       data::DataLoader(samples, {.batch_size = 32}, data::PackCollate{})) {
    const auto greedy =
        nn::greedy_search(model.stepper(sources), boundaries(sources.size()),
                          {.max_new_tokens = max_letters, .eos_token_id = boundary});
    const auto beams = beam_search(model, sources, width);
    const std::vector<Tensor> targets = nn::unpack_sequence(given);
    for (size_t i = 0; i < targets.size(); ++i) {
      const std::vector<int64_t> truth = slice(targets[i], 0, 1).to_vector<int64_t>();
      if (greedy[i].tokens == truth) ++by_greedy;
      if (beams[i][0].tokens == truth) ++by_beam;
    }
  }
  fmt::print("exact matches on {} unseen dates: greedy {}, beam of {} {}\n", samples.size(),
             by_greedy, width, by_beam);
}

void print_attention(const Translator& model, const Date& date, const data::Vocabulary& alphabet,
                     int64_t width) {
  const Tensor source = std::get<0>(encode(date, alphabet));
  const Tensor answer = tensor(beam_search(model, nn::pack_sequence({source}), width)[0][0].tokens);
  const Tensor weights = model.attention_map(pad(answer, {1, 0}, {boundary}), source);
  fmt::print("\nWhere the decoder looks as it writes each letter:\n\n    {}\n", date.written);
  for (int64_t row = 0; row < answer.size(0); ++row) {
    std::string shades;
    for (const double weight : weights[row].to_vector<double>())
      shades += std::array{" ", "░", "▒", "▓", "█"}.at(std::lround(4 * std::sqrt(weight)));
    fmt::print("{}  |{}|\n", alphabet.token(answer[row].item<int64_t>()), shades);
  }
}

void run(const Options& options) {
  set_num_threads(options.threads);
  manual_seed(options.seed);
  const std::vector<Date> dates = random_dates(options.train + options.test);
  data::Vocabulary alphabet;
  alphabet.add("<boundary>");
  std::vector<Sample> train;
  std::vector<Sample> test;
  for (const Date& date : dates) {
    alphabet.add_all(data::characters(date.written + date.iso));
    (std::ssize(train) < options.train ? train : test).push_back(encode(date, alphabet));
  }

  Translator model(alphabet.size());
  fit(model, train, options);
  model.eval();
  print_exact_matches(model, test, options.beam);
  print_attention(model, dates.back(), alphabet, options.beam);
}

}  // namespace
}  // namespace seq2seq

int main(int argc, char** argv) {
  examples::Program program("spool-seq2seq",
                            "Learns to turn dates in many spellings into ISO form.");
  seq2seq::Options options;
  program.command("", "", [&] { seq2seq::run(options); })
      .number("--train", options.train, 1, 60'000, "Dates to train on")
      .number("--test", options.test, 1, 10'000, "Other dates to test on")
      .number("--epochs", options.epochs, 1, 1'000'000, "Passes over the dates")
      .number("--beam", options.beam, 1, 1000, "The beam's width")
      .number("--seed", options.seed, 0, INT64_MAX, "Decides the dates and the first weights")
      .number("--threads", options.threads, 1, 1024, "Threads to compute with")
      .precision()
      .text("--tensorboard", options.tensorboard,
            "A folder for each epoch's loss, as TensorBoard's events");
  return program.run(argc, argv);
}
