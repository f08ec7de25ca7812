#include "workload.hpp"

#include <random>
#include <set>

#include "timing.hpp"

namespace bench {

const std::vector<Workload> workloads{
    {"names-rnn", "RNN", 90, 64, 256, 1, 1, 18, false, Lengths::Names, 16, 60},
    {"names-lstm", "LSTM", 90, 64, 128, 1, 2, 18, false, Lengths::Names, 32, 30},
    {"names-gru", "GRU", 90, 64, 128, 1, 2, 18, false, Lengths::Names, 32, 30},
    {"tagger", "LSTM", 5000, 128, 128, 2, 2, 17, true, Lengths::Sentences, 32, 8},
    {"long", "LSTM", 90, 256, 512, 1, 1, 90, true, Lengths::Uniform, 32, 1},
    {"transformer", "Transformer", 5000, 128, 512, 2, 1, 17, true, Lengths::Sentences, 32, 8},
};

namespace {

namespace fs = std::filesystem;

std::vector<int64_t> real_lengths(Lengths kind, const fs::path& data) {
  std::vector<int64_t> lengths;
  if (kind == Lengths::Names) {
    for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(data / "names"), {})) {
      const std::vector<std::string> lines = data::read_lines(file);
      for (const std::string& name : std::set(lines.begin(), lines.end()))
        lengths.push_back(std::ssize(data::characters(name)));
    }
  } else {
    const fs::path file = data / "ud-ewt/en_ewt-ud-dev.conllu";
    std::ifstream input = data::open_file(file);
    data::ConlluReader reader(input, file);
    while (const auto sentence = reader.next()) lengths.push_back(std::ssize(sentence->words()));
  }
  std::erase(lengths, 0);
  return lengths;
}

decltype(Model::encoder) encoder_of(const Workload& w) {
  const bool both = w.directions == 2;
  if (w.encoder == "RNN")
    return nn::RNN(w.width, w.hidden, {.num_layers = w.layers, .bidirectional = both});
  if (w.encoder == "GRU")
    return nn::GRU(w.width, w.hidden, {.num_layers = w.layers, .bidirectional = both});
  if (w.encoder == "LSTM")
    return nn::LSTM(w.width, w.hidden, {.num_layers = w.layers, .bidirectional = both});
  return nn::TransformerEncoder(w.width, 4, w.layers, {.dim_feedforward = w.hidden, .dropout = 0});
}

}  // namespace

Workload workload_named(const std::string& name) {
  const auto found = std::find_if(workloads.begin(), workloads.end(),
                                  [&](const Workload& w) { return w.name == name; });
  require(found != workloads.end(), "there is no workload \"{}\"", name);
  return *found;
}

std::vector<int64_t> draw_lengths(Lengths kind, int64_t count, const std::string& data) {
  if (kind == Lengths::Uniform) return randint(20, 201, {count}).to_vector<int64_t>();
  if (!data.empty()) {
    const Tensor pool = tensor(real_lengths(kind, data));
    return index_select(pool, 0, randint(pool.numel(), {count})).to_vector<int64_t>();
  }
  const auto [mean, variance] =
      kind == Lengths::Names ? std::pair(7.3, 4.3) : std::pair(12.6, 108.5);
  std::gamma_distribution<double> gamma(mean * mean / variance, variance / mean);
  std::mt19937_64 bits(current_generator().next());
  std::vector<int64_t> lengths(count);
  for (int64_t& length : lengths) length = std::max(std::lround(gamma(bits)), 1L);
  return lengths;
}

std::vector<Batch> draw_batches(const Workload& w, const std::string& data) {
  std::vector<Batch> batches;
  for (const Tensor& lengths :
       split(tensor(draw_lengths(w.lengths, w.batch * w.batches, data)), w.batch)) {
    const auto tokens = sum(lengths).item<int64_t>();
    batches.push_back({{randint(w.vocabulary, {tokens}), lengths.to_vector<int64_t>()},
                       randint(w.classes, {w.per_token ? tokens : w.batch})});
  }
  return batches;
}

double useful_flops(const Workload& w, const std::vector<Batch>& batches) {
  const bool attends = w.encoder == "Transformer";
  const int64_t gates = w.encoder == "LSTM" ? 4 : w.encoder == "GRU" ? 3 : 1;
  const int64_t inputs = w.width + (w.layers - 1) * w.directions * w.hidden;
  const int64_t weights = attends
                              ? w.layers * w.width * (4 * w.width + 2 * w.hidden)
                              : w.directions * gates * w.hidden * (inputs + w.layers * w.hidden);
  int64_t total = 0;
  for (const Batch& batch : batches) {
    for (const int64_t n : batch.ids.lengths())
      total += 6 * n * weights + (attends ? 12 * n * n * w.width * w.layers : 0);
  }
  return static_cast<double>(total) / static_cast<double>(batches.size());
}

Model::Model(const Workload& w)
    : per_token(w.per_token),
      table(w.vocabulary, w.width),
      encoder(encoder_of(w)),
      head(w.encoder == "Transformer" ? w.width : w.hidden * w.directions, w.classes) {}

void Model::visit(nn::Visitor& v) {
  v("table", table);
  std::visit([&](nn::Module& layer) { v("encoder", layer); }, encoder);
  v("head", head);
}

nn::LossParts Model::loss(const Batch& batch) const {
  const auto features = [&]<class Encoder>(const Encoder& encode) {
    const auto result = encode(table(batch.ids));
    if constexpr (std::same_as<Encoder, nn::TransformerEncoder>) {
      return result.data();
    } else {
      return per_token ? result.output.data() : result.last_hidden();
    }
  };
  return nn::cross_entropy_parts(head(std::visit(features, encoder)), batch.labels);
}

double Trainer::run() {
  const auto train = [&] {
    for (const Batch& batch : batches) {
      optimizer.zero_grad();
      model.loss(batch).mean().backward();
      optimizer.step();
    }
  };
  return seconds(train) / static_cast<double>(batches.size());
}

}  // namespace bench
