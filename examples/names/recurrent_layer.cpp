#include "names/recurrent_layer.hpp"

namespace names {

using namespace spool;

namespace {

template <class Layer>
Layer make_layer(const Design& design) {
  return Layer(design.embedding, design.hidden,
               {.num_layers = design.layers,
                .dropout = design.layers > 1 ? design.dropout : 0,
                .bidirectional = design.bidirectional});
}

}  // namespace

RecurrentLayer::RecurrentLayer(const Design& design) : layer_(choose(design)) {}

RecurrentLayer::Choice RecurrentLayer::choose(const Design& design) {
  if (design.cell == "lstm") return make_layer<nn::LSTM>(design);
  if (design.cell == "gru") return make_layer<nn::GRU>(design);
  return make_layer<nn::RNN>(design);
}

RecurrentLayer::Result RecurrentLayer::operator()(const nn::PackedSequence& letters) const {
  const auto run = [&](const auto& layer) {
    const auto result = layer(letters);
    return Result{result.output, result.last_hidden()};
  };
  return std::visit(run, layer_);
}

nn::Module& RecurrentLayer::module() {
  return std::visit([](nn::Module& layer) -> nn::Module& { return layer; }, layer_);
}

}  // namespace names
