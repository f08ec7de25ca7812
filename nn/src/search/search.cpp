#include "spool/nn/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "batch/inputs.hpp"
#include "search/beams.hpp"
#include "spool/autograd.hpp"

// There is one search. Greedy and sampled ones have a single beam, and differ in what they propose.
namespace spool::nn {
namespace {

/// `scores`, one for each token of each sequence, with the repetition penalty.
using Penalise = std::function<Tensor(const Tensor& scores)>;

/// `[sequences, k]` tokens that are worth trying, and what each adds to its beam's score. Without
/// `gains`, that is its log-probability.
struct Proposal {
  Tensor tokens;
  Tensor gains{};
};
using Propose = std::function<Proposal(const Tensor& logits, const Penalise& penalised)>;

/// A sequence of the model's batch, and a token to follow it.
struct Extension {
  int64_t row;
  int64_t token;
  /// Of all that it has added to the prompt.
  double log_prob;
  /// The same with the repetition penalty.
  double score;
};

class Search {
 public:
  Search(const char* op, const Stepper& model, const BeamSearchOptions& options)
      : op_(op), model_(model), options_(options) {
    require(model.step && model.select, "{}: the model needs both .step and .select", op);
    require(options.max_new_tokens >= 0, "{}: max_new_tokens must not be negative, got {}", op,
            options.max_new_tokens);
    require(std::isfinite(options.length_penalty), "{}: length_penalty must be finite, got {}", op,
            options.length_penalty);
    require(options.repetition_penalty > 0 && std::isfinite(options.repetition_penalty),
            "{}: repetition_penalty must be positive, got {}; 1 is no penalty", op,
            options.repetition_penalty);
    require_beam_sizes(op, options.num_beams, options.num_return_sequences);
  }

  std::vector<std::vector<Hypothesis>> run(const AnyInput& prompts, const Propose& propose) {
    const NoGrad guard;
    PackedSequence tokens = checked_prompts(prompts);
    finished_.resize(tokens.size());
    if (options_.max_new_tokens == 0) return {finished_.size(), {Hypothesis{.truncated = true}}};
    for (int64_t prompt = 0; prompt < tokens.size(); ++prompt)
      beams_.push_back({prompt, no_link, 0, 0});
    const Penalise penalise = [&](const Tensor& scores) { return penalised(scores, tokens); };
    for (int64_t length = 1; !beams_.empty(); ++length) {
      const Tensor logits = checked_logits(tokens);
      const std::vector<int64_t> parents =
          advance(extensions(logits, propose(logits, penalise)), length);
      if (parents.empty()) break;
      std::vector<int64_t> unchanged(tokens.size());
      std::iota(unchanged.begin(), unchanged.end(), 0);
      if (parents != unchanged) {
        model_.select(parents);
        if (seen_.defined()) seen_ = index_select(seen_, 0, tensor(parents));
      }
      std::vector<int64_t> newest;
      for (const Beam& beam : beams_) newest.push_back(links_[beam.last].token);
      tokens = PackedSequence(tensor(newest), std::vector<int64_t>(newest.size(), 1));
    }
    return results();
  }

 private:
  /// A token, and the link of the one before it. Beams share their past, so a step copies none.
  struct Link {
    int64_t token;
    int64_t previous;
  };
  static constexpr int64_t no_link = -1;

  struct Beam {
    int64_t prompt;
    int64_t last;
    double log_prob;
    double total;
  };

  struct Finished {
    int64_t last;
    double log_prob;
    double score;
    bool truncated;
  };

  /// For each prompt that goes on, best first.
  using Choices = std::map<int64_t, std::vector<Extension>>;

  PackedSequence checked_prompts(const AnyInput& prompts) const {
    const Tensor* bare = std::get_if<Tensor>(&prompts);
    PackedSequence tokens = bare != nullptr && bare->dim() == 2
                                ? to_packed(without_padding(*bare, true))
                                : to_packed(prompts);
    require(tokens.data().dim() == 1 && tokens.data().dtype() == DType::Int64,
            "{}: each token must be one Int64, got {} {}; pack_sequence makes a batch of prompts",
            op_, tokens.data().dtype(), tokens.data().shape().from(1));
    for (int64_t prompt = 0; prompt < tokens.size(); ++prompt) {
      require(tokens.lengths()[prompt] > 0, "{}: prompt {} is empty; give it a start token", op_,
              prompt);
    }
    return tokens;
  }

  Tensor checked_logits(const PackedSequence& tokens) const {
    Tensor logits = model_.step(tokens);
    require(logits.dim() == 2 && logits.size(0) == tokens.size() && logits.size(1) > 0 &&
                is_floating(logits.dtype()),
            "{}: .step must give float logits of shape [{}, vocabulary], got {} {}; last_step "
            "picks each sequence's last token",
            op_, tokens.size(), logits.dtype(), logits.shape());
    for (const int64_t end : options_.eos_token_id) {
      require(end >= 0 && end < logits.size(1),
              "{}: eos_token_id {} is out of range for a vocabulary of {}", op_, end,
              logits.size(1));
    }
    require_a_way_on(amax(logits, 1).to_vector<double>());
    return logits;
  }

  /// A beam whose `highest` logit is -inf is a dead end, which is fine if its prompt has others.
  void require_a_way_on(const std::vector<double>& highest) const {
    bool has_live_beam = false;
    for (size_t row = 0; row < beams_.size(); ++row) {
      const int64_t prompt = beams_[row].prompt;
      require(std::isfinite(highest[row]) || highest[row] < 0,
              "{}: the logits for prompt {} hold NaN or +inf", op_, prompt);
      has_live_beam = has_live_beam || std::isfinite(highest[row]);
      if (row + 1 < beams_.size() && beams_[row + 1].prompt == prompt) continue;
      require(has_live_beam || !finished_[prompt].empty(),
              "{}: the logits for prompt {} are all -inf, so no token can follow", op_, prompt);
      has_live_beam = false;
    }
  }

  /// It first notes the tokens that the model has just read. One that it cannot emit is passed
  /// over.
  Tensor penalised(const Tensor& scores, const PackedSequence& read) {
    const double penalty = options_.repetition_penalty;
    if (penalty == 1) return scores;
    if (!seen_.defined()) seen_ = zeros(scores.shape(), DType::Bool);
    const Tensor known = (read.data() >= 0) & (read.data() < scores.size(1));
    seen_[{Packing::of(read).owners()[known], read.data()[known]}] = true;
    return where(seen_, where(scores < 0, scores * penalty, scores / penalty), scores);
  }

  /// The best of the proposed tokens. A dead end gives none.
  Choices extensions(const Tensor& logits, const Proposal& proposed) const {
    const auto tokens = proposed.tokens.values<int64_t>();
    const auto log_probs = gather(log_softmax(logits, 1), 1, proposed.tokens).to_vector<double>();
    const auto gains = proposed.gains.defined() ? proposed.gains.to_vector<double>() : log_probs;
    Choices by_prompt;
    for (int64_t i = 0; i < std::ssize(tokens); ++i) {
      const int64_t row = i / proposed.tokens.size(1);
      const Beam& beam = beams_[row];
      const Extension extension{row, tokens[i], beam.log_prob + log_probs[i],
                                beam.total + gains[i]};
      if (std::isfinite(extension.score))
        offer(by_prompt[beam.prompt], extension, options_.num_beams);
    }
    return by_prompt;
  }

  /// Replaces the beams with their extensions that go on, and gives the row that each is from.
  std::vector<int64_t> advance(const Choices& by_prompt, int64_t length) {
    std::vector<Beam> next;
    std::vector<int64_t> parents;
    for (const auto& [prompt, choices] : by_prompt) {
      for (const auto& [row, token, log_prob, total] : choices) {
        const bool ends = std::ranges::count(options_.eos_token_id, token) > 0;
        if (!ends) links_.push_back({token, beams_[row].last});
        const Beam beam{prompt, ends ? beams_[row].last : std::ssize(links_) - 1, log_prob, total};
        if (ends || length == options_.max_new_tokens) {
          offer(finished_[prompt], {beam.last, log_prob, score(total, length), !ends},
                options_.num_return_sequences);
        } else if (can_win(beam, length)) {
          next.push_back(beam);
          parents.push_back(row);
        }
      }
    }
    beams_ = std::move(next);
    return parents;
  }

  double score(double total, int64_t length) const {
    return total / std::pow(static_cast<double>(length), options_.length_penalty);
  }

  /// Going on never raises a log-probability, so only its length can improve a beam's score.
  bool can_win(const Beam& beam, int64_t length) const {
    const std::vector<Finished>& best = finished_[beam.prompt];
    const int64_t kindest_length =
        options_.length_penalty > 0 ? options_.max_new_tokens : length + 1;
    return std::ssize(best) < options_.num_return_sequences ||
           score(beam.total, kindest_length) > best.back().score;
  }

  std::vector<std::vector<Hypothesis>> results() const {
    std::vector<std::vector<Hypothesis>> found(finished_.size());
    for (size_t prompt = 0; prompt < found.size(); ++prompt) {
      for (const Finished& best : finished_[prompt]) {
        std::vector<int64_t> tokens;
        for (int64_t at = best.last; at != no_link; at = links_[at].previous)
          tokens.push_back(links_[at].token);
        std::ranges::reverse(tokens);
        found[prompt].push_back({std::move(tokens), best.log_prob, best.score, best.truncated});
      }
    }
    return found;
  }

  const char* op_;
  const Stepper& model_;
  BeamSearchOptions options_;
  /// One for each sequence of the model's state, in the order of their prompts.
  std::vector<Beam> beams_;
  std::vector<Link> links_;
  /// Under a repetition penalty, Bool `[beams, vocabulary]`: the tokens that each has.
  Tensor seen_;
  std::vector<std::vector<Finished>> finished_;
};

Tensor draw_tokens(const Tensor& logits, const SampleSearchOptions& options) {
  if (options.temperature == 0) return argmax(logits, 1, {.keepdim = true});
  const auto probabilities = [&](const Tensor& x) {
    // With the largest at 0, no temperature overflows.
    return softmax((x - amax(x, 1, {.keepdim = true})).to(DType::Float64) / options.temperature, 1);
  };
  const auto draw = [](const Tensor& weights) {
    return multinomial(weights, 1, {.replacement = true});
  };
  if (options.top_k == 0 && options.top_p == 1) return draw(probabilities(logits));
  const int64_t vocabulary = logits.size(1);
  const auto [likeliest, tokens] =
      topk(logits, options.top_k == 0 ? vocabulary : std::min(options.top_k, vocabulary));
  const Tensor p = probabilities(likeliest);
  return gather(tokens, 1, draw(masked_fill(p, cumsum(p, 1) - p >= options.top_p, 0)));
}

std::vector<Hypothesis> search_one_beam(const char* op, const Stepper& model,
                                        const AnyInput& prompts,
                                        const SampleSearchOptions& options) {
  require(options.temperature >= 0 && std::isfinite(options.temperature),
          "{}: temperature must be finite and not negative, got {}", op, options.temperature);
  require(options.top_k >= 0, "{}: top_k must not be negative, got {}; 0 keeps every token", op,
          options.top_k);
  require(options.top_p > 0 && options.top_p <= 1, "{}: top_p must be in (0, 1], got {}", op,
          options.top_p);
  Search search(op, model,
                {.max_new_tokens = options.max_new_tokens,
                 .eos_token_id = options.eos_token_id,
                 .num_beams = 1,
                 .length_penalty = 0,
                 .repetition_penalty = options.repetition_penalty});
  const auto propose = [&](const Tensor& logits, const Penalise& penalised) {
    return Proposal{draw_tokens(penalised(logits), options)};
  };
  std::vector<Hypothesis> results;
  for (std::vector<Hypothesis>& only : search.run(prompts, propose))
    results.push_back(std::move(only.at(0)));
  return results;
}

}  // namespace

std::vector<Hypothesis> greedy_search(const Stepper& model, const AnyInput& prompts,
                                      const GreedySearchOptions& options) {
  return search_one_beam("greedy_search", model, prompts,
                         {.max_new_tokens = options.max_new_tokens,
                          .eos_token_id = options.eos_token_id,
                          .temperature = 0,
                          .repetition_penalty = options.repetition_penalty});
}

std::vector<Hypothesis> sample_search(const Stepper& model, const AnyInput& prompts,
                                      const SampleSearchOptions& options) {
  return search_one_beam("sample_search", model, prompts, options);
}

std::vector<std::vector<Hypothesis>> beam_search(const Stepper& model, const AnyInput& prompts,
                                                 const BeamSearchOptions& options) {
  const auto propose = [&](const Tensor& logits, const Penalise& penalised) {
    const int64_t count = std::min(options.num_beams, logits.size(1));
    if (options.repetition_penalty == 1) return Proposal{topk(logits, count).indices};
    const auto [gains, tokens] = topk(penalised(log_softmax(logits, 1)), count);
    return Proposal{tokens, gains};
  };
  return Search("beam_search", model, options).run(prompts, propose);
}

}  // namespace spool::nn
