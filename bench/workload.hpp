#pragma once

#include <spool/data.hpp>

namespace bench {

using namespace spool;

enum class Lengths : uint8_t { Names, Sentences, Uniform };

struct Workload {
  std::string name;
  std::string encoder;
  int64_t vocabulary;
  int64_t width;
  /// For a Transformer, which has 4 heads and no dropout, the feed-forward width.
  int64_t hidden;
  int64_t layers;
  int64_t directions;
  int64_t classes;
  /// A label for each token, or one for each sequence.
  bool per_token;
  Lengths lengths;
  int64_t batch;
  int64_t batches;
};

extern const std::vector<Workload> workloads;
Workload workload_named(const std::string& name);

/// Lengths drawn from the names and sentences in the folder `data`, or without one from gamma
/// distributions with their means and variances.
std::vector<int64_t> draw_lengths(Lengths kind, int64_t count, const std::string& data);

struct Batch {
  nn::PackedSequence ids;
  /// In packed order, if there is one for each token.
  Tensor labels;
};

std::vector<Batch> draw_batches(const Workload& w, const std::string& data);

/// The mean step's work in products, on real tokens alone: 6 operations for each weight and token.
double useful_flops(const Workload& w, const std::vector<Batch>& batches);

/// An embedding, an encoder and a linear head.
struct Model : nn::Module {
  explicit Model(const Workload& w);
  void visit(nn::Visitor& v) override;
  nn::LossParts loss(const Batch& batch) const;

  bool per_token;
  nn::Embedding table;
  std::variant<nn::RNN, nn::GRU, nn::LSTM, nn::TransformerEncoder> encoder;
  nn::Linear head;
};

struct Trainer {
  Trainer(const Workload& w, const std::string& data) : batches(draw_batches(w, data)), model(w) {}
  /// Trains on every batch once, and gives the seconds that a step took.
  double run();

  std::vector<Batch> batches;
  Model model;
  optim::Adam optimizer{model.parameters()};
};

}  // namespace bench
