// Whole models that are written for one sample, beside the same ones batched by hand.
#include <algorithm>

#include "forms.hpp"

namespace bench {
namespace {

using namespace spool;

constexpr int64_t samples = 32;

/// Longest first, so that the hand-batched forms can drop the rows that have ended.
std::vector<int64_t> falling_lengths(int64_t low, int64_t high) {
  std::vector<int64_t> lengths = uneven(samples, low, high);
  std::ranges::sort(lengths, std::greater());
  return lengths;
}

int64_t longer_than(const std::vector<int64_t>& lengths, int64_t step) {
  return std::ranges::count_if(lengths, [&](int64_t length) { return length > step; });
}

template <class Samples, class F>
std::vector<Form> per_sample(const Samples& all, const F& f, const BatchedOptions& options = {}) {
  const auto plain = [&all, f] {
    std::vector<Tensor> losses;
    for (const auto& sample : all) losses.push_back(f(sample));
    return sum(stack(losses));
  };
  return {{"sample by sample", plain}, {"the same, batched", [&all, f, options] {
                                          return sum(stack(batched(all, f, options)));
                                        }}};
}

void beside_hand(const Options& options, const std::string& work, const std::vector<Form>& forms,
                 const std::function<Tensor()>& loss) {
  const Form hand{"batched by hand", loss};
  compare_forms(options, work, forms, hand.name, timed(hand), loss().item());
}

void graph_network(const Options& options, const std::string& work) {
  constexpr int64_t width = 64;
  struct Graph {
    Tensor nodes, sources, targets;
  };
  std::vector<Graph> graphs;
  std::vector<Tensor> nodes, sources, targets;
  for (int64_t start = 0; const int64_t size : uneven(samples, 10, 40)) {
    const Graph& graph = graphs.emplace_back(
        Graph{randn({size, width}), randint(size, {3 * size}), randint(size, {3 * size})});
    nodes.push_back(graph.nodes);
    sources.push_back(graph.sources + start);
    targets.push_back(graph.targets + start);
    start += size;
  }
  const nn::Linear message(2 * width, width), attend(width, 1), readout(width, 1);
  const nn::GRUCell cell(width, width);
  const nn::LayerNorm norm(width);
  const auto loss = [&](const Graph& graph) {
    Tensor h = graph.nodes;
    for (int round = 0; round < 3; ++round) {
      const Tensor sent = tanh(
          message(cat({index_select(h, 0, graph.sources), index_select(h, 0, graph.targets)}, 1)));
      const Tensor score = exp(leaky_relu(attend(sent)));
      const Tensor total = index_add(full({h.size(0), 1}, 1e-6F), 0, graph.targets, score);
      h = norm(cell(index_add(zeros_like(h), 0, graph.targets, sent * score) / total, h));
    }
    return sum(readout(h));
  };
  const Graph all{cat(nodes), cat(sources), cat(targets)};
  beside_hand(options, work, per_sample(graphs, loss), [&] { return loss(all); });
}

void policy(const Options& options, const std::string& work) {
  constexpr int64_t width = 64, actions = 4;
  const std::vector<int64_t> lengths = falling_lengths(40, 100);
  const nn::Embedding observe(16, width);
  const nn::GRUCell cell(width, width);
  const nn::Linear decide(width, actions);
  // The forms draw from different generators. To check that they agree, each takes the best action.
  bool is_greedy = true;
  const auto choose = [&](const Tensor& log_probs) {
    return is_greedy ? argmax(log_probs, -1, {.keepdim = true}) : multinomial(exp(log_probs), 1);
  };
  const auto next_place = [](int64_t place, int64_t action) {
    return (5 * place + action + 1) % 16;
  };
  const auto episode = [&](int64_t steps) {
    Tensor h = zeros({width});
    std::vector<Tensor> taken;
    for (int64_t step = 0, place = 0; step < steps; ++step) {
      h = cell(observe(tensor(place)), h);
      const Tensor log_probs = log_softmax(decide(h), -1);
      const auto action = choose(log_probs).item<int64_t>();
      taken.push_back(log_probs[action]);
      place = next_place(place, action);
    }
    return -sum(stack(taken));
  };
  const Form hand{"batched by hand", [&] {
                    Tensor h = zeros({samples, width});
                    std::vector<int64_t> places(samples);
                    std::vector<Tensor> taken;
                    for (int64_t step = 0; step < lengths[0]; ++step) {
                      places.resize(longer_than(lengths, step));
                      h = cell(observe(tensor(places)), slice(h, 0, 0, std::ssize(places)));
                      const Tensor log_probs = log_softmax(decide(h), -1);
                      const Tensor chosen = choose(log_probs.detach());
                      taken.push_back(gather(log_probs, 1, chosen));
                      for (size_t i = 0; const int64_t action : chosen.values<int64_t>()) {
                        places[i] = next_place(places[i], action);
                        ++i;
                      }
                    }
                    return -sum(cat(taken));
                  }};
  const std::vector<Form> forms = per_sample(lengths, episode, {.independent = true});
  for (const Form& form : forms)
    require_same_loss(work, form.name, form.loss().item(), hand.loss().item());
  is_greedy = false;
  compare_forms(options, work, forms, hand.name, timed(hand), std::nullopt);
}

void own_memory(const Options& options, const std::string& work) {
  constexpr int64_t width = 128;
  const std::vector<int64_t> lengths = falling_lengths(5, 30);
  const std::vector<Tensor> sentences = random_sequences(width, lengths);
  const nn::LSTM encoder(width, width / 2, {.bidirectional = true});
  const nn::Linear query(width, width);
  const nn::LSTMCell cell(2 * width, width);
  const auto one = [&](const Tensor& x) {
    const Tensor memory = encoder(x).output;
    nn::LSTMState state{zeros({width}), zeros({width})};
    std::vector<Tensor> outputs;
    for (int64_t t = 0; t < x.size(0); ++t) {
      const Tensor context = matmul(softmax(matmul(memory, query(state.h)), 0), memory);
      outputs.push_back((state = cell(cat({x[t], context}), state)).h);
    }
    return sum(stack(outputs));
  };
  beside_hand(options, work, per_sample(sentences, one), [&] {
    const nn::PackedSequence x = nn::pack_sequence(sentences);
    const Tensor memory = nn::pad_packed_sequence(encoder(x).output, {.batch_first = true}).data();
    const Tensor is_padding = unsqueeze(arange(lengths[0]) >= unsqueeze(tensor(lengths), 1), 1);
    const auto step = [&](const Tensor& token, const nn::LSTMState& state) {
      const Tensor active = slice(memory, 0, 0, token.size(0));
      const Tensor scores = matmul(unsqueeze(query(state.h), 1), transpose(active, 1, 2));
      const Tensor weights =
          softmax(masked_fill(scores, slice(is_padding, 0, 0, token.size(0)), -1e30), -1);
      return cell(cat({token, squeeze(matmul(weights, active), 1)}, 1), state);
    };
    return sum(nn::scan(step, x, nn::LSTMState{zeros({samples, width}), zeros({samples, width})})
                   .output.data());
  });
}

void slstm(const Options& options, const std::string& work) {
  constexpr int64_t heads = 4, size = 32;
  const std::vector<int64_t> lengths = falling_lengths(3, 40);
  const std::vector<Tensor> sentences = random_sequences(heads * size, lengths);
  const nn::Linear input(heads * size, 4 * heads * size);
  const Tensor recurrent = (0.1 * randn({heads, size, 4 * size})).requires_grad_();
  struct State {
    Tensor h, c, n, m;
  };
  const auto step = [&](const Tensor& x, const State& s) -> State {
    const Tensor recalled = einsum("...hd,hde->...he", {s.h, recurrent});
    const auto gates = chunk(reshape(input(x), recalled.shape()) + recalled, 4, -1);
    const Tensor forget = logsigmoid(gates[1]) + s.m;
    const Tensor m = maximum(forget, gates[0]);
    const Tensor i = exp(gates[0] - m), f = exp(forget - m);
    const Tensor c = f * s.c + i * tanh(gates[2]), n = f * s.n + i;
    return {sigmoid(gates[3]) * c / n, c, n, m};
  };
  const auto one = [&](const Tensor& x) {
    const Tensor zero = zeros({heads, size});
    State state{zero, zero, zero, zero};
    std::vector<Tensor> outputs;
    for (int64_t t = 0; t < x.size(0); ++t) outputs.push_back((state = step(x[t], state)).h);
    return sum(stack(outputs));
  };
  beside_hand(options, work, per_sample(sentences, one), [&] {
    const nn::PackedSequence x = nn::pack_sequence(sentences);
    const Tensor zero = zeros({samples, heads, size});
    State state{zero, zero, zero, zero};
    std::vector<Tensor> outputs;
    for (const Tensor& tokens : split(x.data(), x.batch_sizes())) {
      for (Tensor* part : {&state.h, &state.c, &state.n, &state.m})
        *part = slice(*part, 0, 0, tokens.size(0));
      outputs.push_back((state = step(tokens, state)).h);
    }
    return sum(cat(outputs));
  });
}

void built_in_layers(const Options& options, const std::string& work) {
  constexpr int64_t width = 64;
  const std::vector<Tensor> sentences = random_sequences(width, uneven(samples, 3, 12));
  const nn::TransformerEncoder encoder(width, 4, 2, {.dim_feedforward = 2 * width, .dropout = 0});
  const nn::GRU gru(width, width);
  const auto one = [&](const Tensor& x) { return sum(gru(encoder(x)).state); };
  beside_hand(options, work, per_sample(sentences, one),
              [&] { return sum(gru(encoder(nn::pack_sequence(sentences))).state); });
}

}  // namespace

void whole_models(const Options& options) {
  const auto run = [&](const std::string& work, const auto& compare) {
    manual_seed(0);
    if (is_chosen(options, work)) compare(options, work);
  };
  run("Graph network, width 64, 32 graphs of 10 to 40 nodes", graph_network);
  run("Policy that reads its actions, width 64, 32 episodes of 40 to 100", policy);
  run("Attention to its own memory, width 128, 32 samples of 5 to 30", own_memory);
  run("sLSTM with 4 heads, width 128, 32 samples of 3 to 40", slstm);
  run("TransformerEncoder and GRU, width 64, 32 samples of 3 to 12", built_in_layers);
}

}  // namespace bench
