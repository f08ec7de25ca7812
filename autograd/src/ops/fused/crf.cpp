#include "kernels/sequence/crf.hpp"

#include "fused/crf.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

void check(const CrfScores& s, const std::vector<int64_t>& lengths) {
  require_one_float_dtype("CRF", std::array{s.emissions, s.transitions, s.start, s.end});
  require(
      s.emissions.dtype() == DType::Float64 && s.emissions.dim() == 2 && s.emissions.size(1) > 0,
      "CRF: expected Float64 [tokens, tags] emissions, got {} {}", s.emissions.dtype(),
      s.emissions.shape());
  const int64_t tags = s.emissions.size(1);
  require_shape("CRF", "transitions", s.transitions, {tags, tags});
  require_shape("CRF", "start_transitions", s.start, {tags});
  require_shape("CRF", "end_transitions", s.end, {tags});
  int64_t left = s.emissions.size(0);
  for (const int64_t length : lengths) left = length >= 0 && length <= left ? left - length : -1;
  require(left == 0, "CRF: the lengths do not add up to the tokens");
}

/// In the order of CrfScores.
std::array<Tensor, 4> dense_scores(const CrfScores& s) {
  return {dense(s.emissions), dense(s.transitions), dense(s.start), dense(s.end)};
}

kernels::Chain chain_of(const std::array<Tensor, 4>& t) {
  return {t[0].size(1), {in(t[1]), in(t[2]), in(t[3])}};
}

kernels::Rows<double> tokens_from(const Tensor& x, int64_t first) {
  return kernels::Rows<double>{out(x), x.size(1)}.from(first);
}

/// Calls `f(sequence, first token, tokens)` for each that is not empty.
template <class F>
void for_each_chain(const std::vector<int64_t>& lengths, const F& f) {
  int64_t first = 0;
  for (size_t i = 0; i < lengths.size(); first += lengths[i++]) {
    if (lengths[i] > 0) f(i, first, lengths[i]);
  }
}

Gradients differentiate_chains(const std::vector<int64_t>& lengths, const Backward& b) {
  if (is_grad_enabled()) {
    return b.through([&](const std::vector<Tensor>& t) {
      return std::vector{composed::crf_log_partition({t[0], t[1], t[2], t[3]}, lengths)};
    });
  }
  const std::array scores{b.saved(0), b.saved(1), b.saved(2), b.saved(3)};
  const Tensor alpha = b.saved(4);
  const Values<double> slopes = b.grad().values<double>();
  std::array<Tensor, 4> d;
  for (size_t i = 0; i < d.size(); ++i) d[i] = zeros(b.shape(i), DType::Float64);
  const kernels::Chain chain = chain_of(scores);
  for_each_chain(lengths, [&](size_t i, int64_t first, int64_t tokens) {
    chain.backward(tokens_from(alpha, first), tokens, slopes[i], tokens_from(d[0], first),
                   {out(d[1]), out(d[2]), out(d[3])});
  });
  return {d.begin(), d.end()};
}

struct CrfPartition {
  static constexpr auto name = "crf";
  std::vector<int64_t> lengths;
  bool operator==(const CrfPartition&) const = default;

  /// Calls on one sequence each, as one.
  struct Joined {
    static constexpr auto name = "crf";
    Tensor compose(Inputs x) const {
      return apply(CrfPartition{x[4][0].to_vector<int64_t>()}, {x[0], x[1], x[2], x[3]});
    }
  };

  Layout shape(Inputs /*x*/) const { return {{std::ssize(lengths)}, DType::Float64}; }
  Tensor compute(Forward& f) const {
    const std::array inputs{f[0], f[1], f[2], f[3]};
    const Tensor alpha = empty(inputs[0].shape(), DType::Float64);
    Tensor totals = zeros({std::ssize(lengths)}, DType::Float64);
    double* total = out(totals);
    const kernels::Chain chain = chain_of(inputs);
    for_each_chain(lengths, [&](size_t i, int64_t first, int64_t tokens) {
      total[i] = chain.forward(tokens_from(inputs[0], first), tokens, tokens_from(alpha, first));
    });
    for (const Tensor& input : inputs) f.save(input);
    f.save(alpha);
    return totals;
  }
  Gradients derivative(const Backward& b) const { return differentiate_chains(lengths, b); }
  std::optional<Joining> batching(Inputs /*x*/) const {
    if (lengths.size() != 1) return std::nullopt;
    return Joining{.way = Joining::Way::Segments, .shared = {1, 2, 3}, .op = Joined{}};
  }
  void settings(autograd::Settings& list) const { list.add("lengths", lengths); }
};

}  // namespace

Tensor composed::crf_log_partition(const CrfScores& scores, const std::vector<int64_t>& lengths) {
  check(scores, lengths);
  // With -inf, a tag that no path reaches would give every score a derivative of NaN.
  const auto finite = [](const Tensor& x) { return clamp(x, {.min = -1e30}); };
  const Tensor moves = finite(scores.transitions);
  std::vector<Tensor> totals{zeros({0}, DType::Float64)};
  for (const Tensor& tokens : split(finite(scores.emissions), lengths)) {
    Tensor alpha;
    for (const Tensor& token : unbind(tokens))
      alpha = token +
              (alpha.defined() ? logsumexp(unsqueeze(alpha, 1) + moves, 0) : finite(scores.start));
    totals.push_back(alpha.defined() ? flatten(logsumexp(alpha + finite(scores.end)))
                                     : zeros({1}, DType::Float64));
  }
  return cat(totals);
}

Tensor crf_log_partition(const CrfScores& scores, const std::vector<int64_t>& lengths) {
  check(scores, lengths);
  const std::array inputs = dense_scores(scores);
  return spool::apply(CrfPartition{lengths}, inputs);
}

Tensor crf_best_paths(const CrfScores& scores, const std::vector<int64_t>& lengths) {
  check(scores, lengths);
  const std::array inputs = dense_scores(scores);
  Tensor paths = empty({inputs[0].size(0)}, DType::Int64);
  int64_t* tags = out(paths);
  const kernels::Chain chain = chain_of(inputs);
  for_each_chain(lengths, [&](size_t /*sequence*/, int64_t first, int64_t tokens) {
    chain.best_path(tokens_from(inputs[0], first), tokens, tags + first);
  });
  return paths;
}

}  // namespace spool
