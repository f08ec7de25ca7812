// Models that users write themselves, in each form that spool can run them.
#include "forms.hpp"
#include "process.hpp"
#include "trees/model.hpp"

namespace bench {
namespace {

using namespace spool;

struct Sequences {
  Sequences(int64_t features, const std::vector<int64_t>& lengths)
      : width(features),
        each(random_sequences(width, lengths)),
        batch(nn::pack_sequence(each).data().detach().requires_grad_(), lengths) {}

  Tensor zero_state() const { return zeros({batch.size(), width}); }

  template <class Layer>
  Form through(const std::string& name, const Layer& layer) const {
    return {name, [&] { return sum(layer(batch).output.data()); }};
  }

  template <class Cell, class State>
  std::vector<Form> scans(const Cell& cell, const State& initial) const {
    const auto loss = [=, this](bool compile) {
      return sum(nn::scan(cell, batch, initial, {.compile = compile}).output.data());
    };
    return {{"scan", [=] { return loss(false); }}, {"compiled scan", [=] { return loss(true); }}};
  }

  int64_t width;
  std::vector<Tensor> each;
  nn::PackedSequence batch;
};

void own_lstm(const Options& options, const std::string& work, const Sequences& data) {
  const nn::LSTM built_in(data.width, data.width);
  const RecurrentWeights& w = built_in.weights[0][0];
  const auto cell = [&](const Tensor& x, const nn::LSTMState& state) -> nn::LSTMState {
    const auto gates =
        chunk(linear(x, w.weight_ih, w.bias_ih) + linear(state.h, w.weight_hh, w.bias_hh), 4, -1);
    const Tensor c = sigmoid(gates[1]) * state.c + sigmoid(gates[0]) * tanh(gates[2]);
    return {sigmoid(gates[3]) * tanh(c), c};
  };
  const auto one_sequence = [&](const Tensor& x) {
    nn::LSTMState state{zeros({data.width}), zeros({data.width})};
    std::vector<Tensor> outputs;
    for (int64_t t = 0; t < x.size(0); ++t) outputs.push_back((state = cell(x[t], state)).h);
    return sum(stack(outputs));
  };

  std::vector<Form> forms = data.scans(cell, nn::LSTMState{data.zero_state(), data.zero_state()});
  forms.push_back({"token by token", [&] {
                     std::vector<Tensor> losses;
                     for (const Tensor& x : data.each) losses.push_back(one_sequence(x));
                     return sum(stack(losses));
                   }});
  forms.push_back(
      {"the same, batched", [&] { return sum(stack(batched(data.each, one_sequence))); }});
  const Form yardstick = data.through("nn::LSTM", built_in);
  compare_forms(options, work, forms, yardstick.name, timed(yardstick), yardstick.loss().item());
}

/// For a model that no built-in layer computes, a layer of its size sets the pace.
template <class Layer>
void beside_layer(const Options& options, const std::string& work, const Sequences& data,
                  const char* layer_name, const std::vector<Form>& forms) {
  const Layer layer(data.width, data.width);
  const Form yardstick = data.through(layer_name, layer);
  const double loss = [&] {
    const DetectAnomaly op_by_op;
    return forms[0].loss().item();
  }();
  compare_forms(options, work, forms, yardstick.name, timed(yardstick), loss);
}

void own_layer_norm(const Options& options, const std::string& work, const Sequences& data) {
  const nn::LayerNormLSTM layer(data.width, data.width);
  beside_layer<nn::LSTM>(options, work, data, "nn::LSTM",
                         {data.through("nn::LayerNormLSTM", layer)});
}

/// The reset gate comes before the product, and the candidate goes through a softsign.
void own_gru(const Options& options, const std::string& work, const Sequences& data) {
  const nn::Linear input(data.width, 3 * data.width);
  const nn::Linear gating(data.width, 2 * data.width);
  const nn::Linear recall(data.width, data.width);
  const auto cell = [&](const Tensor& x, const Tensor& h) {
    const auto fresh = chunk(input(x), 3, -1);
    const auto gates = chunk(gating(h), 2, -1);
    const Tensor update = sigmoid(fresh[1] + gates[1]);
    const Tensor candidate = fresh[2] + recall(sigmoid(fresh[0] + gates[0]) * h);
    return (1 - update) * h + update * candidate / (1 + abs(candidate));
  };
  beside_layer<nn::GRU>(options, work, data, "nn::GRU", data.scans(cell, data.zero_state()));
}

void own_decoder(const Options& options, const std::string& work, const Sequences& data) {
  const Tensor memory = randn({50, data.width}).requires_grad_();
  const nn::Linear query(data.width, data.width);
  const nn::LSTMCell lstm(2 * data.width, data.width);
  const auto cell = [&](const Tensor& x, const nn::LSTMState& state) {
    const Tensor attention = softmax(matmul(query(state.h), memory.t()), -1);
    return lstm(cat({x, matmul(attention, memory)}, -1), state);
  };
  beside_layer<nn::LSTM>(options, work, data, "nn::LSTM",
                         data.scans(cell, nn::LSTMState{data.zero_state(), data.zero_state()}));
}

/// Also appends it to `prefix`, where -1 stands for a node with children.
trees::Tree random_tree(int64_t leaves, int64_t tokens, std::vector<int64_t>& prefix) {
  prefix.push_back(leaves == 1 ? randint(0, tokens, {}).item<int64_t>() : -1);
  if (leaves == 1) return {prefix.back()};
  const auto left = randint(1, leaves, {}).item<int64_t>();
  return {0, {random_tree(left, tokens, prefix), random_tree(leaves - left, tokens, prefix)}};
}

void own_trees(const Options& options, const std::string& work, const Sequences& data) {
  constexpr int64_t tokens = 1000;
  const trees::TreeLSTM model(tokens, data.width, 5);
  std::vector<trees::Tree> forest;
  std::vector<int64_t> prefix;
  for (const int64_t leaves : data.batch.lengths())
    forest.push_back(random_tree(leaves, tokens, prefix));
  const Tensor labels = randint(0, 5, {std::ssize(forest)});
  const std::vector<Form> forms{{"tree by tree",
                                 [&] {
                                   std::vector<Tensor> logits;
                                   for (const trees::Tree& tree : forest)
                                     logits.push_back(model(tree));
                                   return nn::cross_entropy(stack(logits), labels);
                                 }},
                                {"the same, batched", [&] {
                                   return nn::cross_entropy(stack(batched(forest, model)), labels);
                                 }}};

  TensorDict tensors = model.state_dict();
  tensors.insert({{"trees", tensor(prefix)}, {"labels", labels}});
  const Handout file(tensors, {});
  Process peer({options.python, SPOOL_PEERS_DIR "/pytorch_trees.py", file.path()});
  if (!peer.try_ask("ready"))
    return compare_forms(options, work, forms, "PyTorch", {}, forms[0].loss().item());
  compare_forms(
      options, work, forms, "PyTorch", [&] { return peer.ask("time"); }, peer.ask("loss"));
}

}  // namespace

void own_code(const Options& options) {
  set_num_threads(1);
  const auto run = [&](const char* model, int64_t width, int64_t count, int64_t low, int64_t high,
                       const auto& compare) {
    const std::string work =
        fmt::format("{}, width {}, {} samples of {} to {}", model, width, count, low, high);
    if (!is_chosen(options, work)) return;
    manual_seed(0);
    compare(options, work, Sequences(width, uneven(count, low, high)));
  };
  fmt::print("Forward and backward on one thread. Speed is relative to each group's first line.\n");
  run("LSTM cell", 128, 32, 3, 40, own_lstm);
  run("LSTM cell", 32, 8, 50, 200, own_lstm);
  run("LSTM cell", 512, 32, 3, 40, own_lstm);
  run("LayerNormLSTM", 128, 32, 3, 40, own_layer_norm);
  run("GRU with other gates", 128, 32, 3, 40, own_gru);
  run("Decoder with attention", 128, 32, 3, 40, own_decoder);
  run("Tree-LSTM", 128, 32, 3, 40, own_trees);
  whole_models(options);
  op_probes(options);
}

}  // namespace bench
