#include <algorithm>
#include <cmath>
#include <map>

#include "support.hpp"

namespace {

using Hypotheses = std::vector<nn::Hypothesis>;

constexpr int64_t end_token = 0;

/// Three tokens, whose logits are a hash of the whole sequence, so any mix-up of states shows.
Tensor logits_after(const Ints& sequence) {
  Generator hash;
  for (const int64_t token : sequence) hash = hash.fork(token);
  const GeneratorScope scope(hash);
  return randn({3}, f64);
}

struct HashModel {
  std::vector<Ints> sequences;
  Ints batch_sizes;
  int64_t selections = 0;

  nn::Stepper stepper() {
    return {[this](const nn::PackedSequence& tokens) {
              if (sequences.empty()) sequences.resize(tokens.size());
              REQUIRE_EQ(std::ssize(sequences), tokens.size());
              batch_sizes.push_back(tokens.size());
              Tensors rows;
              for (const Tensor& added : nn::unpack_sequence(tokens)) {
                Ints& sequence = sequences[rows.size()];
                for (const int64_t token : ints(added)) sequence.push_back(token);
                rows.push_back(logits_after(sequence));
              }
              return stack(rows);
            },
            [this](const Ints& indices) {
              ++selections;
              const std::vector<Ints> old = std::exchange(sequences, {});
              for (const int64_t index : indices) sequences.push_back(old.at(index));
            }};
  }
};

nn::Stepper always(const Tensor& logits) {
  return {[=](const nn::PackedSequence& tokens) {
            return expand(logits, {tokens.size(), logits.numel()});
          },
          [](const Ints&) {}};
}

const std::vector<Ints> prompts{{1}, {2, 1, 1, 2}, {2, 2}, {1, 0, 2}, {2}, {1, 1}};

nn::PackedSequence packed(const std::vector<Ints>& sequences) {
  Tensors tensors;
  for (const Ints& sequence : sequences) tensors.push_back(tensor(sequence));
  return nn::pack_sequence(tensors);
}

Hypotheses best_first(Hypotheses all, size_t count) {
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.score > b.score; });
  all.resize(std::min(count, all.size()));
  return all;
}

void add_every_continuation(const Ints& prompt, const nn::BeamSearchOptions& options,
                            const nn::Hypothesis& so_far, Hypotheses& all) {
  Ints sequence = prompt;
  sequence.insert(sequence.end(), so_far.tokens.begin(), so_far.tokens.end());
  const auto log_probs = log_softmax(logits_after(sequence), 0).to_vector<double>();
  const int64_t length = std::ssize(so_far.tokens) + 1;
  for (int64_t token = 0; token < 3; ++token) {
    nn::Hypothesis next = so_far;
    next.log_prob += log_probs[token];
    next.score = next.log_prob / std::pow(length, options.length_penalty);
    next.truncated = token != end_token;
    if (next.truncated) next.tokens.push_back(token);
    if (next.truncated && length < options.max_new_tokens) {
      add_every_continuation(prompt, options, next, all);
    } else {
      all.push_back(next);
    }
  }
}

void check_same(const Hypotheses& actual, const Hypotheses& expected) {
  REQUIRE_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    CHECK_EQ(actual[i].tokens, expected[i].tokens);
    CHECK_EQ(actual[i].truncated, expected[i].truncated);
    CHECK_LT(std::abs(actual[i].log_prob - expected[i].log_prob), 1e-9);
    CHECK_LT(std::abs(actual[i].score - expected[i].score), 1e-9);
  }
}

/// Prefix beam search as it is published: every class extends every prefix. Blank is class 1.
Hypotheses textbook_ctc_search(const Tensor& log_probs, size_t width) {
  std::map<Ints, std::array<double, 2>> beams{{{}, {1, 0}}};
  Hypotheses best{{}};
  for (const Tensor& frame : unbind(exp(log_probs))) {
    const auto p = frame.to_vector<double>();
    std::map<Ints, std::array<double, 2>> next;
    for (const nn::Hypothesis& kept : best) {
      const auto [on_blank, on_label] = beams[kept.tokens];
      next[kept.tokens][0] += (on_blank + on_label) * p[1];
      for (int64_t label = 0; label < std::ssize(p); ++label) {
        if (label == 1) continue;
        Ints longer = kept.tokens;
        longer.push_back(label);
        const bool repeats = !kept.tokens.empty() && kept.tokens.back() == label;
        next[longer][1] += on_blank * p[label];
        next[repeats ? kept.tokens : longer][1] += on_label * p[label];
      }
    }
    beams = next;
    best.clear();
    for (const auto& [labels, mass] : beams)
      best.push_back({labels, std::log(mass[0] + mass[1]), std::log(mass[0] + mass[1])});
    best = best_first(best, width);
  }
  return best;
}

}  // namespace

TEST_CASE("a beam that is wide enough equals exhaustive search") {
  for (const double penalty : {0.0, 1.0, 2.5, -0.5}) {
    for (const int64_t returned : {1, 4, 40}) {  // 31 are possible
      const nn::BeamSearchOptions options{4, end_token, 40, penalty, returned};
      const auto found = nn::beam_search(HashModel().stepper(), packed(prompts), options);
      for (size_t i = 0; i < prompts.size(); ++i) {
        Hypotheses all;
        add_every_continuation(prompts[i], options, {}, all);
        check_same(found[i], best_first(all, returned));
      }
    }
  }
}

TEST_CASE("greedy and beam search do not depend on batch-mates") {
  const nn::BeamSearchOptions narrow{8, end_token, 2, 1, 2};
  const auto padded = nn::pad_packed_sequence(packed(prompts), {.padding_side = nn::Side::Left});
  const auto greedy = nn::greedy_search(HashModel().stepper(), padded, {8, end_token});
  const auto beams = nn::beam_search(HashModel().stepper(), padded, narrow);
  for (size_t i = 0; i < prompts.size(); ++i) {
    const Tensor alone = tensor(prompts[i]);
    check_same({greedy[i]}, nn::greedy_search(HashModel().stepper(), alone, {8, end_token}));
    check_same({greedy[i]}, nn::beam_search(HashModel().stepper(), alone, {8, end_token, 1, 0})[0]);
    check_same(beams[i], nn::beam_search(HashModel().stepper(), alone, narrow)[0]);
    Ints sequence = prompts[i];
    for (const int64_t token : greedy[i].tokens) {
      CHECK_EQ(token, argmax(logits_after(sequence)).item<int64_t>());
      sequence.push_back(token);
    }
  }
}

TEST_CASE("a sequence that ends leaves the batch, and a state is selected only then") {
  HashModel model;
  const auto found = nn::greedy_search(model.stepper(), packed(prompts), {8, end_token});
  for (size_t step = 0; step < model.batch_sizes.size(); ++step) {
    CHECK_EQ(model.batch_sizes[step],
             std::count_if(found.begin(), found.end(),
                           [&](const auto& one) { return one.tokens.size() >= step; }));
  }
  CHECK_GT(model.selections, 0);

  HashModel endless;
  CHECK_EQ(nn::greedy_search(endless.stepper(), packed(prompts), {5})[1].tokens.size(), 5);
  CHECK_EQ(endless.batch_sizes, Ints(5, 6));
  CHECK_EQ(endless.selections, 0);
  check_same(nn::greedy_search(endless.stepper(), tensor({1}), {0}), {{.truncated = true}});
}

TEST_CASE("sampling draws from the tempered and truncated distribution") {
  constexpr int64_t draws = 4000;
  const Tensor p = tensor({0.1, 0.4, 0.0, 0.2, 0.3}, f64);
  const auto check = [&](nn::SampleSearchOptions options, const Tensor& weights) {
    options.max_new_tokens = 1;
    manual_seed(1);
    const auto found = nn::sample_search(
        always(log(p) + 7), nn::PackedSequence(full({draws}, 1), Ints(draws, 1)), options);
    std::vector<double> counts(5);
    for (const nn::Hypothesis& one : found) ++counts[one.tokens.at(0)];
    const Tensor share = weights.to(f64) / sum(weights);
    CHECK(all(abs(tensor(counts) - draws * share) <= 4 * sqrt(draws * share * (1 - share)))
              .item<bool>());
    CHECK_EQ(found[0].log_prob, doctest::Approx(log(p)[found[0].tokens[0]].item()));
  };
  check({}, p);
  check({.temperature = 0.5}, p * p);
  check({.temperature = 1e-300}, tensor({0, 1, 0, 0, 0}));
  check({.top_k = 2}, tensor({0, 4, 0, 0, 3}));
  check({.top_k = 99, .top_p = 0.75}, tensor({0, 4, 0, 2, 3}));
  check({.top_p = 1e-30}, tensor({0, 1, 0, 0, 0}));
  check({.top_k = 3, .top_p = 0.75}, tensor({0, 4, 0, 0, 3}));
  check({.temperature = 0.5, .top_p = 0.75}, tensor({0, 16, 0, 0, 9}));
}

TEST_CASE("CTC's beam search equals exhaustive search if wide, and the textbook's if narrow") {
  manual_seed(2);
  Tensors frames;
  for (const int64_t length : {4, 0, 5, 1})
    frames.push_back(log_softmax(randn({length, 3}, f64), 1));
  const auto found =
      nn::ctc_beam_search(nn::pad_sequence(frames, {.padding_value = test::nan}), {1, 99, 99});
  for (size_t i = 0; i < frames.size(); ++i) {
    const auto p = exp(frames[i]).to_vector<double>();
    std::map<Ints, double> totals;
    for (int64_t code = 0; code < std::lround(std::pow(3, frames[i].size(0))); ++code) {
      Ints path;
      double probability = 1;
      for (int64_t t = 0, rest = code; t < frames[i].size(0); ++t, rest /= 3)
        probability *= p[3 * t + path.emplace_back(rest % 3)];
      path.erase(std::unique(path.begin(), path.end()), path.end());
      std::erase(path, 1);
      totals[path] += probability;
    }
    Hypotheses all;
    for (const auto& [labels, total] : totals)
      all.push_back({labels, std::log(total), std::log(total)});
    check_same(found[i], best_first(all, 99));
  }
  for (const int64_t width : {1, 2, 5}) {
    const Tensor log_probs = log_softmax(2 * randn({40, 9}, f64), 1);
    check_same(nn::ctc_beam_search(log_probs, {1, width, width})[0],
               textbook_ctc_search(log_probs, width));
  }
}

TEST_CASE("a beam that no token can follow is dropped, unless its prompt has nothing else") {
  // Row `t` is for what follows token `t`. Nothing follows 1, and only 1 follows 3.
  const Tensor table = log(tensor(
      {{0.0, 0.75, 0.25, 0.0}, {0.0, 0.0, 0.0, 0.0}, {0.0, 0.0, 1.0, 0.0}, {0.0, 1.0, 0.0, 0.0}},
      f64));
  const auto following = [](const Tensor& logits) {
    return nn::Stepper{
        [=](const nn::PackedSequence& x) { return index_select(logits, 0, x.data()); },
        [](const Ints&) {}};
  };
  const nn::Stepper model = following(table);
  const auto found =
      nn::beam_search(model, packed({{0}, {2}}), {.max_new_tokens = 3, .num_return_sequences = 2});
  check_same(found[0], {{{2, 2, 2}, std::log(0.25), std::log(0.25) / 3, true}});
  check_same(found[1], {{{2, 2, 2}, 0, 0, true}});
  check_same(nn::beam_search(model, tensor({0}), {.eos_token_id = 2})[0],
             {{{}, std::log(0.25), std::log(0.25)}});
  CHECK_REFUSED("prompt 1 are all -inf", nn::beam_search(model, packed({{0}, {3}, {2}})));
  CHECK_REFUSED("prompt 0 are all -inf", nn::greedy_search(model, tensor({0})));
  const Tensor broken = masked_fill(table, unsqueeze(arange(4) == 1, 1), test::nan);
  CHECK_REFUSED("NaN", nn::beam_search(following(broken), tensor({0})));
}

TEST_CASE("a long search gives every token, though a beam ends at each step") {
  const nn::Stepper model = always(tensor({-3.0, 0.0, -4.0}));
  const Ints expected(3000, 1);
  CHECK(nn::greedy_search(model, tensor({1}), {3000, end_token})[0].tokens == expected);
  CHECK(nn::beam_search(model, tensor({1}), {3000, end_token})[0][0].tokens == expected);
}

TEST_CASE("searches refuse bad options, prompts and logits") {
  const nn::Stepper model = always(zeros({3}));
  const Tensor prompt = tensor({1});
  CHECK_REFUSED("greedy_search: max_new_tokens", nn::greedy_search(model, prompt, {-1}));
  CHECK_REFUSED("eos_token_id 3 is out of range", nn::greedy_search(model, prompt, {5, 3}));
  CHECK_REFUSED("temperature", nn::sample_search(model, prompt, {.temperature = test::nan}));
  CHECK_REFUSED("top_k", nn::sample_search(model, prompt, {.top_k = -1}));
  CHECK_REFUSED("top_p", nn::sample_search(model, prompt, {.top_p = 0}));
  CHECK_REFUSED("num_beams must", nn::beam_search(model, prompt, {.num_beams = 0}));
  CHECK_REFUSED("num_return_sequences",
                nn::beam_search(model, prompt, {.num_return_sequences = 5}));
  CHECK_REFUSED("length_penalty", nn::beam_search(model, prompt, {.length_penalty = inf}));
  CHECK_REFUSED("prompt 1 is empty", nn::greedy_search(model, packed({{1}, {}})));
  CHECK_REFUSED("one Int64", nn::greedy_search(model, ones({2})));
  CHECK_REFUSED(".select", nn::greedy_search({model.step, {}}, prompt));
  const auto each_token = [](const nn::PackedSequence& x) { return zeros({x.data().size(0), 3}); };
  CHECK_REFUSED("[1, vocabulary]", nn::greedy_search({each_token, model.select}, tensor({1, 2})));
  CHECK_REFUSED("NaN", nn::greedy_search(always(tensor({0.0, test::nan})), prompt));
  CHECK_REFUSED("all -inf", nn::beam_search(always(full({2}, -inf)), prompt));
  CHECK_REFUSED("blank 3", nn::ctc_beam_search(zeros({2, 3}), {.blank = 3}));
  CHECK_REFUSED("[classes]", nn::ctc_beam_search(zeros({2})));
  CHECK_REFUSED("NaN", nn::ctc_beam_search(full({2, 3}, test::nan)));
}

TEST_CASE("prompts may be a bare batch, any end token ends, and repeats can be penalised") {
  const nn::Stepper model = always(tensor({1.0, 3.0, 2.0, -1.0}));
  const Tensor both = tensor({{3, 3, 3}, {1, 3, 9}});
  auto found = nn::greedy_search(model, both, {.max_new_tokens = 4, .repetition_penalty = 4});
  CHECK(found[0].tokens == Ints{1, 2, 0, 1});
  CHECK(found[1].tokens == Ints{2, 0, 1, 1});
  const Tensor log_probs = log_softmax(tensor({1.0, 3.0, 2.0, -1.0}), 0);
  CHECK(found[0].log_prob == doctest::Approx(log_probs[found[0].tokens].sum().item()));
  found =
      nn::sample_search(model, both, {.eos_token_id = {3, 2}, .top_k = 1, .repetition_penalty = 4});
  CHECK((found[0].tokens == Ints{1} && found[1].tokens.empty() && !found[1].truncated));

  const nn::Hypothesis best =
      nn::beam_search(model, both, {.max_new_tokens = 2, .repetition_penalty = 8})[1][0];
  CHECK(best.tokens == Ints{2, 0});
  CHECK(best.score == doctest::Approx(log_probs[best.tokens].mean().item()));
  CHECK_REFUSED("repetition_penalty", nn::greedy_search(model, both, {.repetition_penalty = 0}));
}
