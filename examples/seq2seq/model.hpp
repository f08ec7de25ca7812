#pragma once

#include <spool/nn.hpp>

namespace seq2seq {

using namespace spool;

/// The id that starts the decoder's input, and ends its output.
inline constexpr int64_t boundary = 0;

/// An encoder reads the source. A decoder writes the target, and attends to the source as it goes.
struct Translator : nn::Module {
  nn::Embedding embed;
  nn::GRU encoder{32, 32, {.bidirectional = true}};
  nn::GRU decoder{32, 64};
  nn::MultiheadAttention attention{64, 1};
  nn::Linear head;

  explicit Translator(int64_t letters) : embed(letters, 32), head(128, letters) {}

  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("encoder", encoder);
    v("decoder", decoder);
    v("attention", attention);
    v("head", head);
  }

  nn::PackedSequence encode(const nn::PackedSequence& sources) const {
    return encoder(embed(sources)).output;
  }

  struct Decoded {
    /// For the letter after each one given.
    nn::PackedSequence logits;
    Tensor state;
  };

  /// In training, `letters` are the whole true target (teacher forcing). In a search they are one
  /// letter of each candidate, and `state` carries the rest.
  Decoded decode(const nn::PackedSequence& letters, const nn::PackedSequence& memory,
                 const Tensor& state = {}) const {
    const auto [queries, next] = decoder(embed(letters), state);
    return {head(nn::cat_features(queries, attention(queries, memory, memory))), next};
  }

  /// What a search needs to write a target for each source, from a prompt of one boundary.
  nn::Stepper stepper(const nn::PackedSequence& sources) const {
    struct Carried {
      nn::PackedSequence memory;
      Tensor state;
    };
    const NoGrad guard;
    const auto carried = std::make_shared<Carried>(Carried{encode(sources), {}});
    return {.step =
                [this, carried](const nn::PackedSequence& letters) {
                  const auto [logits, state] = decode(letters, carried->memory, carried->state);
                  carried->state = state;
                  return nn::last_step(logits);
                },
            .select =
                [carried](const std::vector<int64_t>& kept) {
                  *carried = {nn::select_sequences(carried->memory, kept),
                              nn::select(carried->state, kept)};
                }};
  }

  /// `[target letters, source letters]`, for one pair.
  Tensor attention_map(const Tensor& letters, const Tensor& source) const {
    const Tensor memory = encoder(embed(source)).output;
    return attention.with_weights(decoder(embed(letters)).output, memory, memory).weights;
  }
};

}  // namespace seq2seq
