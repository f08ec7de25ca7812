#include "kernels/sequence/crf.hpp"

#include <cmath>
#include <limits>

#include "runtime/denormals.hpp"
#include "runtime/memory.hpp"

namespace spool::kernels {
namespace {

constexpr double forbidden = -std::numeric_limits<double>::infinity();

/// The terms `a[i] + b[i * stride]`.
struct Terms {
  const double* a;
  const double* b;
  int64_t stride;
  int64_t count;

  double operator[](int64_t i) const { return a[i] + b[i * stride]; }

  int64_t best() const {
    int64_t found = 0;
    for (int64_t i = 1; i < count; ++i) {
      if ((*this)[i] > (*this)[found] || std::isnan((*this)[i])) found = i;
    }
    return found;
  }

  double log_sum() const {
    const double peak = (*this)[best()];
    if (std::isinf(peak)) return peak;
    double total = 0;
    for (int64_t i = 0; i < count; ++i) total += std::exp((*this)[i] - peak);
    return peak + std::log(total);
  }

  /// Calls `f(i, the share of slope that goes to term i)`: the derivative of `log_sum`.
  template <class F>
  void share(double slope, const F& f) const {
    if (slope == 0) return;
    const double total = log_sum();
    if (total == forbidden) return;
    for (int64_t i = 0; i < count; ++i) f(i, slope * std::exp((*this)[i] - total));
  }
};

/// What to take from scores before `exp`, given the largest.
double shift_for(double peak) { return std::isinf(peak) ? 0 : peak; }

}  // namespace

/// The sums over the tags of one token, for each tag of the next. As a product of a vector and a
/// matrix, they take one `exp` for each tag and not for each pair.
struct Chain::Step {
  explicit Step(const Chain& owner) : chain(owner), weights(owner.tags_), sums(owner.tags_) {}

  void leave(const double* alpha) {
    const int64_t tags = chain.tags_;
    from = alpha;
    shift = shift_for(*std::max_element(alpha, alpha + tags));
    std::fill(sums.begin(), sums.end(), 0);
    for (int64_t i = 0; i < tags; ++i) {
      const double weight = weights[i] = std::exp(alpha[i] - shift);
      const double* factors = &chain.factors_[i * tags];
      for (int64_t j = 0; j < tags; ++j) sums[j] += weight * factors[j];
    }
  }

  /// Whether the sum is so small that its terms may have underflowed. Then `into` is the way.
  bool faint(int64_t tag) const { return sums[tag] < 1e-150; }
  Terms into(int64_t tag) const {
    return {from, chain.scores_.transitions + tag, chain.tags_, chain.tags_};
  }
  double log_sum(int64_t tag) const {
    return faint(tag) ? into(tag).log_sum() : std::log(sums[tag]) + shift + chain.peaks_[tag];
  }

  const Chain& chain;
  const double* from = nullptr;
  double shift = 0;
  std::vector<double> weights;
  std::vector<double> sums;
};

Chain::Chain(int64_t tags, const ChainScores<const double>& scores)
    : tags_(tags), scores_(scores), peaks_(tags, forbidden), factors_(tags * tags) {
  for (int64_t i = 0; i < tags * tags; ++i)
    peaks_[i % tags] = std::max(peaks_[i % tags], scores.transitions[i]);
  for (double& peak : peaks_) peak = shift_for(peak);
  for (int64_t i = 0; i < tags * tags; ++i)
    factors_[i] = std::exp(scores.transitions[i] - peaks_[i % tags]);
}

double Chain::forward(Rows<const double> emissions, int64_t tokens, Rows<double> alpha) const {
  const FlushDenormals flush;
  Step step(*this);
  for (int64_t j = 0; j < tags_; ++j) alpha[0][j] = scores_.start[j] + emissions[0][j];
  for (int64_t t = 1; t < tokens; ++t) {
    step.leave(alpha[t - 1]);
    for (int64_t j = 0; j < tags_; ++j) alpha[t][j] = step.log_sum(j) + emissions[t][j];
  }
  return Terms{alpha[tokens - 1], scores_.end, 1, tags_}.log_sum();
}

void Chain::backward(Rows<const double> alpha, int64_t tokens, double slope, Rows<double> marginals,
                     const ChainScores<double>& to) const {
  const FlushDenormals flush;
  Terms{alpha[tokens - 1], scores_.end, 1, tags_}.share(slope, [&](int64_t i, double part) {
    marginals[tokens - 1][i] += part;
    to.end[i] += part;
  });
  Step step(*this);
  std::vector<double> rates(tags_);
  for (int64_t t = tokens - 1; t > 0; --t) {
    step.leave(alpha[t - 1]);
    double* earlier = marginals[t - 1];
    for (int64_t j = 0; j < tags_; ++j) {
      rates[j] = step.faint(j) ? 0 : marginals[t][j] / step.sums[j];
      if (!step.faint(j)) continue;
      step.into(j).share(marginals[t][j], [&](int64_t i, double part) {
        earlier[i] += part;
        to.transitions[i * tags_ + j] += part;
      });
    }
    for (int64_t i = 0; i < tags_; ++i) {
      double total = 0;
      for (int64_t j = 0; j < tags_; ++j) {
        const double part = step.weights[i] * factors_[i * tags_ + j] * rates[j];
        to.transitions[i * tags_ + j] += part;
        total += part;
      }
      earlier[i] += total;
    }
  }
  for (int64_t j = 0; j < tags_; ++j) to.start[j] += marginals[0][j];
}

void Chain::best_path(Rows<const double> emissions, int64_t tokens, int64_t* path) const {
  const Scratch<double> table(tokens * tags_, forbidden);
  const Rows<double> best{table.data(), tags_};
  std::copy_n(scores_.start, tags_, best[0]);
  for (int64_t t = 0; t < tokens; ++t) {
    for (int64_t i = 0; i < tags_; ++i) {
      const double here = best[t][i] += emissions[t][i];
      if (t + 1 == tokens) continue;
      const double* moves = scores_.transitions + i * tags_;
      double* next = best[t + 1];
      for (int64_t j = 0; j < tags_; ++j) next[j] = std::max(next[j], here + moves[j]);
    }
  }
  path[tokens - 1] = Terms{best[tokens - 1], scores_.end, 1, tags_}.best();
  for (int64_t t = tokens - 1; t > 0; --t)
    path[t - 1] = Terms{best[t - 1], scores_.transitions + path[t], tags_, tags_}.best();
}

}  // namespace spool::kernels
