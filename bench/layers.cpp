// peers/pytorch_layers.py has the same table for PyTorch.
#include "table.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using nn::PackedSequence;

PackedSequence output_of(const PackedSequence& y) { return y; }
PackedSequence output_of(const auto& result) { return result.output; }

std::vector<int64_t> spread(int64_t count, int64_t low, int64_t high) {
  std::vector<int64_t> lengths(count);
  for (int64_t i = 0; i < count; ++i) lengths[i] = low + 37 * i % (high - low + 1);
  return lengths;
}

PackedSequence batch_of(const std::vector<int64_t>& lengths, int64_t width) {
  return {randn({sum(tensor(lengths)).item<int64_t>(), width}).requires_grad_(), lengths};
}

PackedSequence labels_of(const std::vector<int64_t>& lengths, int64_t low, int64_t high) {
  return {randint(low, high, {sum(tensor(lengths)).item<int64_t>()}), lengths};
}

/// Forward and backward take 6 operations for each weight of a matrix and each token.
double flops_of(const TensorDict& weights, int64_t tokens) {
  int64_t count = 0;
  for (const auto& [name, weight] : weights) count += weight.dim() > 1 ? weight.numel() : 0;
  return 6.0 * static_cast<double>(count * tokens);
}

struct WordModel : nn::Module {
  void visit(nn::Visitor& v) override {
    v("table", table);
    v("lstm", lstm);
    v("head", head);
  }

  nn::Embedding table{10'000, 200};
  nn::LSTM lstm{200, 200, {.num_layers = 2}};
  nn::Linear head{200, 10'000};
};

class LayerTable {
 public:
  explicit LayerTable(const Options& options) : options_(options) {}

  /// `call(layer, x)` gives a batch.
  template <class Layer, class Call>
  void add(const std::string& name, Layer layer, const PackedSequence& x, const Call& call,
           double more_flops = 0) {
    const auto held = std::make_shared<Layer>(std::move(layer));
    const auto f = [=] { return output_of(call(*held, x)); };
    // Only the longest sequence has no padding to change PyTorch's result.
    const auto longest = [=] { return nn::unpack_sequence(f())[x.sorted_indices()[0]]; };
    const TensorDict weights = held->state_dict();
    const double flops = x.data().dim() > 1 ? flops_of(weights, x.data().size(0)) : 0;
    add({name, [f] { return f().data(); }, longest, weights, flops + more_flops,
         held->parameters()},
        x);
  }
  template <class Layer>
  void add(const std::string& name, Layer layer, const PackedSequence& x) {
    add(name, std::move(layer), x, [](Layer& f, const PackedSequence& input) { return f(input); });
  }

  void add(Line line, const PackedSequence& x, const std::optional<PackedSequence>& targets = {}) {
    if (!is_chosen(options_, line.name)) return;
    line.weights["packed"] = x.data();
    line.leaves.push_back(x.data());
    hand_out(line, "x", x);
    if (targets) hand_out(line, "targets", *targets);
    lines_.push_back(std::move(line));
  }

  void compare() const { compare_lines(options_, "pytorch_layers.py", {}, lines_); }

 private:
  static void hand_out(Line& line, const std::string& name, const PackedSequence& batch) {
    line.weights[name] = nn::pad_packed_sequence(batch).data().detach();
    line.weights[name + "_lengths"] = tensor(batch.lengths());
  }

  const Options& options_;
  std::vector<Line> lines_;
};

void add_sentence_layers(LayerTable& table, const std::vector<int64_t>& lengths) {
  const PackedSequence x = batch_of(lengths, 256);
  table.add("Linear", nn::Linear(256, 256), x);
  table.add("Embedding", nn::Embedding(10'000, 256), labels_of(lengths, 0, 10'000));
  table.add("LayerNorm", nn::LayerNorm(256), x);
  table.add("RMSNorm", nn::RMSNorm(256), x);
  table.add("BatchNorm1d", nn::BatchNorm1d(256), x);
  table.add("MinGRU", nn::MinGRU(256, 256), x);
  table.add("MaxPool1d", nn::MaxPool1d(3, {.stride = 2, .padding = 1}), x);
  table.add("AvgPool1d", nn::AvgPool1d(3, {.stride = 2, .padding = 1}), x);
  table.add("ConvTranspose1d", nn::ConvTranspose1d(256, 256, 4, {.stride = 2, .padding = 1}), x);
  table.add("MultiheadAttention", nn::MultiheadAttention(256, 4), x);
  const nn::TransformerOptions options{.dim_feedforward = 1024, .dropout = 0};
  table.add("TransformerEncoder", nn::TransformerEncoderLayer(256, 4, options), x);
  table.add("TransformerDecoder", nn::TransformerDecoderLayer(256, 4, options), x,
            [](const auto& f, const auto& y) { return f(y, y, {.tgt_is_causal = true}); });
  table.add(
      "TransformerCausal", nn::TransformerEncoderLayer(256, 4, options),
      batch_of({512, 512, 512, 512}, 256),
      [](const auto& f, const auto& y) { return f(y, {.is_causal = true}); },
      6.0 * 4 * 512 * 513 * 256);
}

void add_losses(LayerTable& table, const std::vector<int64_t>& lengths) {
  const PackedSequence frames = batch_of(spread(16, 150, 300), 30);
  const PackedSequence letters = labels_of(spread(16, 20, 60), 1, 30);
  table.add({"CTC", [=] { return nn::ctc_loss(nn::LogSoftmax(-1)(frames), letters); }}, frames,
            letters);

  const auto crf = std::make_shared<nn::CRF>(40);
  const PackedSequence emissions = batch_of(lengths, 40);
  const PackedSequence tags = labels_of(lengths, 0, 40);
  table.add(
      {"CRF", [=] { return (*crf)(emissions, tags); }, {}, crf->state_dict(), 0, crf->parameters()},
      emissions, tags);
}

void add_word_model(LayerTable& table) {
  const auto model = std::make_shared<WordModel>();
  const auto adam = std::make_shared<optim::Adam>(model->parameters());
  const PackedSequence words = labels_of(spread(32, 35, 35), 0, 10'000);
  const PackedSequence next = labels_of(words.lengths(), 0, 10'000);
  const auto loss = [=] {
    return nn::cross_entropy(model->head(model->lstm(model->table(words)).output), next);
  };
  const auto step = [=] {
    const GradMode recording(true);
    adam->zero_grad();
    const Tensor value = loss();
    value.backward();
    adam->step();
    return value.detach();
  };
  const int64_t tokens = words.data().size(0);
  const double flops =
      flops_of(model->lstm.state_dict(), tokens) + flops_of(model->head.state_dict(), tokens);
  table.add({"WordModelStep", step, loss, model->state_dict(), flops}, words, next);
}

}  // namespace

void layers(const Options& options) {
  manual_seed(0);
  LayerTable table(options);
  const std::vector<int64_t> sentences = draw_lengths(Lengths::Sentences, 32, options.data);
  add_sentence_layers(table, sentences);

  const PackedSequence x = batch_of(spread(32, 3, 40), 128);
  table.add("RNN", nn::RNN(128, 128), x);
  table.add("GRU", nn::GRU(128, 128), x);
  table.add("LSTM", nn::LSTM(128, 128), x);
  const std::vector<int64_t> lengths = spread(16, 50, 200);
  table.add("Conv1d", nn::Conv1d(128, 128, 5, {.padding = 2}), batch_of(lengths, 128));
  table.add("DepthwiseConv1d", nn::Conv1d(256, 256, 15, {.padding = 7, .groups = 256}),
            batch_of(lengths, 256));

  add_losses(table, sentences);
  add_word_model(table);
  table.compare();
}

}  // namespace bench
