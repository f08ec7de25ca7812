#pragma once

#include "tagger/corpus.hpp"

namespace tagger {

struct Design {
  std::string encoder = "lstm";
  bool crf = false;
};

inline const std::vector<std::string> encoder_names{"lstm", "transformer"};

/// Attention over a sentence, after a convolution that shows each word its neighbours.
struct AttentiveEncoder : nn::Module {
  nn::Conv1d neighbours{192, 128, 3, {.padding = nn::Padding::Same}};
  nn::SinusoidalPositions positions;
  nn::TransformerEncoder stack{128, 4, 2, {.dim_feedforward = 256, .norm_first = true}};

  AttentiveEncoder() { stack.norm.emplace(128); }

  void visit(nn::Visitor& v) override {
    v("neighbours", neighbours);
    v("stack", stack);
  }

  nn::PackedSequence operator()(const nn::PackedSequence& words) const {
    return stack(positions(neighbours(words)));
  }
};

/// Reads each word letter by letter, and then each sentence word by word.
struct Tagger : nn::Module {
  nn::Embedding embed_word;
  nn::Embedding embed_letter;
  nn::LSTM speller{32, 64, {.bidirectional = true}};
  nn::Dropout drop{0.3};
  std::optional<nn::LSTM> lstm;
  std::optional<AttentiveEncoder> transformer;
  nn::Linear head;
  std::optional<nn::CRF> crf;

  Tagger(const Lexicon& lexicon, const Design& design)
      : embed_word(lexicon.words.size(), 64),
        embed_letter(lexicon.letters.size(), 32, {.padding_idx = 0}),
        head(design.encoder == "lstm" ? 256 : 128, lexicon.tags.size()) {
    if (design.encoder == "lstm") {
      lstm = nn::LSTM(192, 128, {.bidirectional = true});
    } else {
      transformer.emplace();
    }
    if (design.crf) crf.emplace(lexicon.tags.size());
  }

  void visit(nn::Visitor& v) override {
    v("embed_word", embed_word);
    v("embed_letter", embed_letter);
    v("speller", speller);
    v("drop", drop);
    v("lstm", lstm);
    v("transformer", transformer);
    v("head", head);
    v("crf", crf);
  }

  /// Each word's score for each tag.
  nn::PackedSequence operator()(const Batch& batch) const {
    // One row comes out for each word, and `pack_rows` regroups those into sentences.
    std::vector<Tensor> rows;
    for (const nn::PackedSequence& group : batch.spellings)
      rows.push_back(speller(embed_letter(group)).last_hidden());
    const Tensor spelled = cat(rows);
    const nn::PackedSequence words = drop(
        nn::cat_features(embed_word(batch.words), nn::pack_rows(spelled, batch.words.lengths())));
    return head(drop(lstm ? (*lstm)(words).output : (*transformer)(words)));
  }

  /// The mean over words.
  Tensor loss(const Batch& batch, const nn::PackedSequence& tags) const {
    if (!crf) return nn::cross_entropy((*this)(batch), tags);
    return (*crf)((*this)(batch), tags, {.reduction = nn::Reduction::Sum}) / tags.data().size(0);
  }

  nn::PackedSequence predict(const Batch& batch) const {
    const NoGrad guard;
    const nn::PackedSequence scores = (*this)(batch);
    return crf ? crf->decode(scores) : scores.with_data(argmax(scores.data(), 1));
  }
};

}  // namespace tagger
