#pragma once

#include <optional>

#include "spool/nn/lift.hpp"

/// @file
/// Continuing prompts token by token, with any model. Prompts are sequences of Int64 tokens, none
/// of them empty: a batch, a bare `[batch, steps]` tensor, or one `[steps]`. Results are in the
/// prompts' order, and nothing is recorded on the tape.

namespace spool::nn {

/// All that a search knows of a model. The two functions share the model's state, which has a
/// sequence for each prompt at first.
struct Stepper {
  /// Reads more tokens of each sequence, and gives `[sequences, vocabulary]` logits for the next.
  /// It gets the prompts, and then one token of each at a time. A logit of -inf bans its token.
  std::function<Tensor(const PackedSequence& tokens)> step;
  /// Keeps the state's sequences at `indices`, which may repeat. It is called only for a change.
  std::function<void(const std::vector<int64_t>& indices)> select;
};

struct Hypothesis {
  /// Without the prompt and the end token.
  std::vector<int64_t> tokens{};
  /// Of those and the end token, under the model itself: before temperature, top-k and top-p.
  double log_prob = 0;
  /// What hypotheses are ranked by: `log_prob`, after any penalties.
  double score = 0;
  /// Whether `max_new_tokens` stopped it before an end token did.
  bool truncated = false;
};

/// The tokens that end a sequence: none, `2`, or `{2, 7}`.
struct EndTokens : std::vector<int64_t> {
  EndTokens() = default;
  EndTokens(int64_t token) : vector{token} {}
  EndTokens(std::initializer_list<int64_t> tokens) : vector(tokens) {}
  EndTokens(std::vector<int64_t> tokens) : vector(std::move(tokens)) {}
  EndTokens(std::nullopt_t /*none*/) {}
  EndTokens(const std::optional<int64_t>& token) : vector(token ? 1 : 0, token.value_or(0)) {}
};

struct GreedySearchOptions {
  /// The end token counts as one.
  int64_t max_new_tokens = 20;
  EndTokens eos_token_id{};
  /// Above 1, it discourages each token that the sequence already has, its prompt included: a
  /// positive logit is divided by it, and a negative one multiplied.
  double repetition_penalty = 1;
};

/// Takes the likeliest token at each step.
std::vector<Hypothesis> greedy_search(const Stepper& model, const AnyInput& prompts,
                                      const GreedySearchOptions& options = {});

struct SampleSearchOptions {
  int64_t max_new_tokens = 20;
  EndTokens eos_token_id{};
  /// Divides the logits. 0 is greedy.
  double temperature = 1;
  /// Then keeps only this many of the likeliest tokens, unless it is 0.
  int64_t top_k = 0;
  /// Then keeps the fewest of the likeliest that have this share of the probability.
  double top_p = 1;
  /// As in `greedy_search`, before all of those.
  double repetition_penalty = 1;
};

/// Draws each token, from `current_generator()`.
std::vector<Hypothesis> sample_search(const Stepper& model, const AnyInput& prompts,
                                      const SampleSearchOptions& options = {});

struct BeamSearchOptions {
  int64_t max_new_tokens = 20;
  EndTokens eos_token_id{};
  int64_t num_beams = 4;
  /// A score is `log_prob / pow(length, length_penalty)`, where the end token counts.
  double length_penalty = 1;
  int64_t num_return_sequences = 1;
  /// Multiplies the log-probability of each token that the sequence already has, in its score.
  double repetition_penalty = 1;
};

/// Keeps each prompt's `num_beams` likeliest continuations at each step, and sets aside those that
/// end. Gives each prompt's best first, and fewer than asked only if no more are possible.
std::vector<std::vector<Hypothesis>> beam_search(const Stepper& model, const AnyInput& prompts,
                                                 const BeamSearchOptions& options = {});

}  // namespace spool::nn
