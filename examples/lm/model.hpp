#pragma once

#include "lm/corpus.hpp"

namespace lm {

struct Design {
  std::string mixer = "attention";
  int64_t width = 64;
  int64_t layers = 2;
  double dropout = 0.1;
};

inline const std::vector<std::string> mixer_names{"attention", "lstm", "mingru"};
inline constexpr int64_t max_width = 4096;
inline constexpr int64_t max_layers = 16;
inline constexpr int64_t heads = 4;

/// What a block remembers of each line so far. Its mixer uses one of these.
struct Carried {
  nn::KeyValueCache attention;
  nn::LSTMState lstm;
  Tensor mingru;

  Carried select(const std::vector<int64_t>& kept) const {
    return {attention.select(kept), lstm.select(kept), nn::select(mingru, kept)};
  }
};

/// A mixer that looks back along the line, and then a feed-forward layer. Both add to their input.
struct Block : nn::Module {
  nn::RMSNorm mixer_norm;
  std::optional<nn::MultiheadAttention> attention;
  std::optional<nn::LSTM> lstm;
  std::optional<nn::MinGRU> mingru;
  nn::RMSNorm feed_norm;
  nn::Linear up;
  nn::Linear down;
  nn::Dropout drop;

  explicit Block(const Design& design)
      : mixer_norm(design.width),
        feed_norm(design.width),
        up(design.width, 2 * design.width),
        down(2 * design.width, design.width),
        drop(design.dropout) {
    if (design.mixer == "attention") {
      require(design.width % (2 * heads) == 0,
              "attention needs a width that is a multiple of {}, got {}", 2 * heads, design.width);
      attention = nn::MultiheadAttention(design.width, heads, {.rope_theta = 10'000});
    } else if (design.mixer == "lstm") {
      lstm.emplace(design.width, design.width);
    } else {
      mingru.emplace(design.width, design.width);
    }
  }

  void visit(nn::Visitor& v) override {
    v("mixer_norm", mixer_norm);
    v("attention", attention);
    v("lstm", lstm);
    v("mingru", mingru);
    v("feed_norm", feed_norm);
    v("up", up);
    v("down", down);
    v("drop", drop);
  }

  nn::PackedSequence mix(const nn::PackedSequence& x, Carried& carried) const {
    const auto resume = [&](const auto& mixer, auto& state) {
      const auto [output, next] = mixer(x, state);
      state = next;
      return output;
    };
    if (attention) return resume(*attention, carried.attention);
    return lstm ? resume(*lstm, carried.lstm) : resume(*mingru, carried.mingru);
  }

  nn::PackedSequence operator()(const nn::PackedSequence& x, Carried& carried) const {
    const nn::PackedSequence mixed = x + drop(mix(mixer_norm(x), carried));
    return mixed + drop(down(nn::GELU()(up(feed_norm(mixed)))));
  }
};

struct LanguageModel : nn::Module {
  nn::Embedding embed;
  std::vector<Block> blocks;
  nn::RMSNorm norm;
  nn::Linear head;

  LanguageModel(int64_t characters, const Design& design)
      : embed(characters, design.width), norm(design.width), head(design.width, characters) {
    while (std::ssize(blocks) < design.layers) blocks.emplace_back(design);
  }

  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("blocks", blocks);
    v("norm", norm);
    v("head", head);
  }

  /// Reads more of each line. `state` has an entry for each block.
  nn::PackedSequence read(const nn::PackedSequence& ids, std::vector<Carried>& state) const {
    nn::PackedSequence x = embed(ids);
    for (size_t i = 0; i < blocks.size(); ++i) x = blocks[i](x, state[i]);
    return norm(x);
  }

  /// For training: the logits after every character of whole lines.
  nn::PackedSequence operator()(const nn::PackedSequence& ids) const {
    std::vector<Carried> fresh(blocks.size());
    return head(read(ids, fresh));
  }

  /// For a search: the logits after each line's last character.
  Tensor next_logits(const nn::PackedSequence& ids, std::vector<Carried>& state) const {
    return head(nn::last_step(read(ids, state)));
  }
};

}  // namespace lm
