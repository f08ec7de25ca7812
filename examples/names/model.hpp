#pragma once

#include <spool/nn.hpp>

#include "names/design.hpp"
#include "names/recurrent_layer.hpp"

namespace names {

using namespace spool;

/// Reads a name letter by letter, and scores each language.
struct Classifier : nn::Module {
  nn::Embedding embed;
  nn::Dropout drop_letters;
  RecurrentLayer rnn;  // an nn::LSTM, unless --cell says otherwise
  nn::Dropout drop;
  nn::Linear head;
  bool max_pool;

  Classifier(int64_t letters, int64_t languages, const Design& design)
      // Id 0 is any letter that training never saw. As the padding row, its vector stays 0.
      : embed(letters, design.embedding, {.padding_idx = 0}),
        drop_letters(design.letter_dropout),
        rnn(design),
        drop(design.dropout),
        head(design.summary_size(), languages),
        max_pool(design.max_pool) {}

  /// Naming the members here is all that optimizers, saving and `eval()` need.
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("drop_letters", drop_letters);
    v("rnn", rnn.module());
    v("drop", drop);
    v("head", head);
  }

  /// From letter ids to `[names, languages]` logits. The batch carries its lengths, so each
  /// name's last state is the one after its own last letter.
  Tensor operator()(const nn::PackedSequence& names) const {
    const auto [states, last] = rnn(drop_letters(embed(names)));
    // Each feature's maximum notices a telling syllable, wherever in the name it is.
    const Tensor summary = max_pool ? cat({last, nn::max_pool(states)}, 1) : last;
    return head(drop(summary));
  }
};

}  // namespace names
