#include "spool/nn/recurrent.hpp"

#include "batch/inputs.hpp"
#include "fused/recurrent.hpp"
#include "layers/parameters.hpp"
#include "spool/autograd/warning.hpp"
#include "spool/nn/carried.hpp"

namespace spool::nn {
namespace {

LSTMState as_pair(const Tensor& h) { return {h, {}}; }
LSTMState as_pair(const LSTMState& state) { return state; }

/// The options that every cell has.
template <class Options>
LSTMOptions shared_options(const Options& o) {
  return {.num_layers = o.num_layers,
          .bias = o.bias,
          .batch_first = o.batch_first,
          .dropout = o.dropout,
          .bidirectional = o.bidirectional,
          .recurrent_dropout = o.recurrent_dropout};
}

/// Takes states between the caller's shape and order, and the primitive's.
struct StateLayout {
  const char* layer;
  const Packing& packing;
  bool single;
  int64_t layers;
  int64_t directions;

  /// One `[directions, batch, size]` tensor for each layer, all undefined if the state is.
  std::vector<Tensor> by_layer(const char* name, const Tensor& state, int64_t size) const {
    if (!state.defined()) return std::vector<Tensor>(layers);
    const Dims expected =
        single ? Dims{layers * directions, size} : Dims{layers * directions, packing.size(), size};
    require(state.shape() == expected,
            "{}: expected {} of shape {}, which is [layers × directions, {}size], got {}", layer,
            name, expected, single ? "" : "batch, ", state.shape());
    return split(packing.sort(single ? unsqueeze(state, 1) : state, 1), directions);
  }

  Tensor joined(const std::vector<Tensor>& states) const {
    if (!states[0].defined()) return {};
    const Tensor state = packing.unsort(states.size() == 1 ? states[0] : cat(states), 1);
    return single ? squeeze(state, 1) : state;
  }
};

}  // namespace

LSTMState LSTMState::detach() const {
  return {h.defined() ? h.detach() : h, c.defined() ? c.detach() : c};
}

LSTMState LSTMState::select(const std::vector<int64_t>& indices) const {
  return {nn::select(h, indices), nn::select(c, indices)};
}

Tensor detail::top_layer(const Tensor& h, int64_t width) {
  return width == h.size(-1) ? h[-1] : flatten(transpose(slice(h, 0, -2), 0, -2), -2);
}

template <class State>
Recurrent<State>::Recurrent(CellType cell, int64_t input_size, int64_t hidden_size,
                            const LSTMOptions& options)
    : cell_(cell), input_size_(input_size), hidden_size_(hidden_size), options_(options) {
  require_positive(layer_name(cell), "num_layers", options.num_layers);
  require_probability(layer_name(cell), "dropout", options.dropout);
  require_probability(layer_name(cell), "recurrent_dropout", options.recurrent_dropout);
  if (options.dropout > 0 && options.num_layers == 1) {
    warn_once(
        fmt::format("{}: dropout acts between layers, so with one layer it does nothing; put "
                    "a Dropout after it, or set recurrent_dropout",
                    layer_name(cell)));
  }
  const int64_t directions = options.bidirectional ? 2 : 1;
  for (int64_t features = input_size; std::ssize(weights) < options.num_layers;) {
    std::vector<RecurrentWeights>& layer = weights.emplace_back();
    while (std::ssize(layer) < directions) {
      layer.push_back(
          recurrent_parameters(cell, features, hidden_size, options.bias, options.proj_size));
    }
    features = directions * layer[0].weight_hh.size(1);
  }
}

template <class State>
void Recurrent<State>::visit(Visitor& v) {
  for_each_suffixed(weights, [&](RecurrentWeights& w, const std::string& suffix) {
    v("weight_ih" + suffix, w.weight_ih);
    v("weight_hh" + suffix, w.weight_hh);
    v("bias_ih" + suffix, w.bias_ih);
    v("bias_hh" + suffix, w.bias_hh);
    v("weight_hr" + suffix, w.weight_hr);
  });
}

template <class State>
typename Recurrent<State>::Run Recurrent<State>::run(const AnyInput& input,
                                                     const State& state) const try {
  const char* const name = layer_name(cell_);
  const PackedSequence batch = to_packed(input, {options_.batch_first});
  Tensor x = batch.data();
  require(x.dim() == 2,
          "{}: expected each token to be {} features, got tokens of shape {}; ids need an "
          "Embedding first",
          name, input_size_, x.shape().from(1));
  require(x.size(1) == input_size_, "{}: expected {} features, got {}", name, input_size_,
          x.size(1));

  const Packing& packing = Packing::of(batch);
  const StateLayout layout{name, packing, is_single_sequence(input), std::ssize(weights),
                           options_.bidirectional ? 2 : 1};
  const int64_t output_size = options_.proj_size > 0 ? options_.proj_size : hidden_size_;
  std::vector<Tensor> h = layout.by_layer("a state h", as_pair(state).h, output_size);
  std::vector<Tensor> c = layout.by_layer("a state c", as_pair(state).c, hidden_size_);

  Tensor c_steps;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (i > 0) x = dropped(x, dropout_now(name, options_.dropout));
    const Tensor mask = dropout_now(name, options_.recurrent_dropout) > 0
                            ? dropout_mask({layout.directions, packing.size(), output_size},
                                           options_.recurrent_dropout, x.dtype())
                            : Tensor{};
    const RecurrentOutputs layer =
        run_layer(i, {cell_, x, packing.batch_sizes, packing.size(), weights[i], h[i], c[i], mask});
    x = layer.y;
    h[i] = layer.h;
    c[i] = layer.c;
    c_steps = layer.c_steps;
  }
  if constexpr (std::same_as<State, LSTMState>) {
    return {batch.with_data(x), {layout.joined(h), layout.joined(c)}, c_steps};
  } else {
    return {batch.with_data(x), layout.joined(h), c_steps};
  }
} catch (const Error& error) {
  rethrow_with_name(error);
}

template <class State>
RecurrentOutputs Recurrent<State>::run_layer(size_t /*layer*/,
                                             const RecurrentInputs& inputs) const {
  return recurrent_layer(inputs);
}

template <class State>
Recurrent<State>::~Recurrent() = default;

template class Recurrent<Tensor>;
template class Recurrent<LSTMState>;

RNN::RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : Recurrent(cell_type_of(options.nonlinearity), input_size, hidden_size,
                shared_options(options)) {}

GRU::GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options)
    : Recurrent(CellType::GRU, input_size, hidden_size, shared_options(options)) {}

LSTMBase::LSTMBase(int64_t input_size, int64_t hidden_size, const LSTMOptions& options)
    : Recurrent(CellType::LSTM, input_size, hidden_size, options) {}

}  // namespace spool::nn
