#pragma once

#include <spool/nn.hpp>
#include <string>
#include <variant>

namespace names {

using namespace spool;

struct Sizes {
  std::string cell = "lstm";
  int64_t embedding = 64;
  int64_t hidden = 128;
  int64_t layers = 1;
  bool bidirectional = true;
  double dropout = 0.3;
};

/// Reads a name letter by letter, and scores each language.
struct Classifier : nn::Module {
  using Encoder = std::variant<nn::LSTM, nn::GRU, nn::RNN>;

  nn::Embedding embed;
  Encoder rnn;
  nn::Dropout drop;
  nn::Linear head;

  Classifier(int64_t letters, int64_t languages, const Sizes& sizes)
      // Id 0 is any letter that training never saw. As the padding row, its vector stays 0.
      : embed(letters, sizes.embedding, {.padding_idx = 0}),
        rnn(encoder(sizes)),
        drop(sizes.dropout),
        head(sizes.hidden * (sizes.bidirectional ? 2 : 1), languages) {}

  /// Naming the members here is all that optimizers, saving and `eval()` need.
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    std::visit([&](nn::Module& layer) { v("rnn", layer); }, rnn);
    v("drop", drop);
    v("head", head);
  }

  /// From letter ids to `[names, languages]` logits. The batch carries its lengths, so each
  /// name's last state is the one after its own last letter.
  Tensor operator()(const nn::PackedSequence& names) const {
    const nn::PackedSequence letters = embed(names);
    const Tensor summary =
        std::visit([&](const auto& layer) { return layer(letters).last_hidden(); }, rnn);
    return head(drop(summary));
  }

  static Encoder encoder(const Sizes& s) {
    const auto make = [&]<class Layer>(std::type_identity<Layer>) -> Encoder {
      return Layer(s.embedding, s.hidden,
                   {.num_layers = s.layers,
                    .dropout = s.layers > 1 ? s.dropout : 0,
                    .bidirectional = s.bidirectional});
    };
    if (s.cell == "lstm") return make(std::type_identity<nn::LSTM>());
    return s.cell == "gru" ? make(std::type_identity<nn::GRU>())
                           : make(std::type_identity<nn::RNN>());
  }
};

}  // namespace names
