#include "kernels/sequence/ctc.hpp"

#include <vector>

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/rows.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/denormals.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sequence/ctc.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

/// `sums[s] = log(exp(x[s]) + exp(x[s + way]) + exp(x[s + 2 way] + skips[s]))`.
void log_sum_of_neighbours(const double* x, int64_t way, const double* skips, double* sums,
                           int64_t count) {
  using V = Vec<double>;
  for (const auto s : Slots<double>{count}) {
    const V a = s.load(x), b = s.load(x + way), c = s.load(x + 2 * way) + s.load(skips);
    // The largest needs no exp.
    const V higher = hn::Max(a, b);
    const V peak = hn::Max(higher, c);
    const V rest = math::exp(hn::Min(a, b) - peak) + math::exp(hn::Min(higher, c) - peak);
    const V sum = hn::IfThenElse(hn::IsInf(peak), peak, peak + math::log1p(rest));
    s.store(sums, math::keep_nan(a, math::keep_nan(b, math::keep_nan(c, sum))));
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

/// An alignment walks through the labels with a blank around each. At a frame it stays, moves on,
/// or skips a blank between two labels that differ.
template <class T>
class Alignments {
 public:
  Alignments(const Ctc& problem, const CtcSequence& sequence, const T* log_probs)
      : log_probs_{log_probs, problem.classes},
        frames_(sequence.frames),
        states_(2 * std::ssize(sequence.labels) + 1),
        classes_(states_, problem.blank),
        skips_(states_ + 2, never),
        table_((std::ssize(frames_) + 1) * (states_ + 2), never),
        alpha_{table_.data() + 2, states_ + 2} {
    for (int64_t s = 1; s < states_; s += 2) {
      classes_[s] = sequence.labels[s / 2];
      if (s > 1 && classes_[s] != classes_[s - 2]) skips_[s] = 0;
    }
  }

  /// The log of their summed probability.
  double total() const {
    alpha_[0][0] = 0;
    for (int64_t t = 0; t < std::ssize(frames_); ++t) {
      log_sum_(alpha_[t], -1, skips_.data(), alpha_[t + 1], states_);
      emit(t, alpha_[t + 1]);
    }
    double sum = 0;  // they end on the last label, or on the blank after it
    log_sum_(alpha_[std::ssize(frames_)] + states_ - 1, -1, &never, &sum, 1);
    return sum;
  }

  /// Minus the share of the `total` that passes through each frame's blank and labels.
  void write_slopes(double total, Rows<T> slopes) const {
    // The log-probability of finishing from each state, with the frames after t.
    std::vector<double> beta(states_ + 2, never), earlier = beta;
    beta[states_ - 1] = beta[std::max<int64_t>(states_ - 2, 0)] = 0;
    for (int64_t t = std::ssize(frames_) - 1; t >= 0; --t) {
      double* const shares = alpha_[t + 1];
      for (int64_t s = 0; s < states_; ++s) shares[s] += beta[s] - total;
      unary(Function::exp, DType::Float64, {{shares}}, {{shares}, 1, states_, states_});
      double blanks = shares[0];
      for (int64_t s = 1; s < states_; s += 2) {
        slopes[t][1 + s / 2] = static_cast<T>(-shares[s]);
        blanks += shares[s + 1];
      }
      slopes[t][0] = static_cast<T>(-blanks);
      emit(t, beta.data());
      log_sum_(beta.data(), 1, skips_.data() + 2, earlier.data(), states_);
      beta.swap(earlier);
    }
  }

 private:
  void emit(int64_t t, double* states) const {
    const T* const frame = log_probs_[frames_[t]];
    for (int64_t s = 0; s < states_; ++s) states[s] += frame[classes_[s]];
  }

  decltype(&HWY_STATIC_DISPATCH(log_sum_of_neighbours)) log_sum_ =
      SPOOL_BUILD_OF(log_sum_of_neighbours);
  Rows<const T> log_probs_;
  std::span<const int64_t> frames_;
  int64_t states_;
  std::vector<int64_t> classes_;
  /// 0 for a state that a skip may reach.
  std::vector<double> skips_;
  Scratch<double> table_;
  /// Row t: the log-probability of being in each state after t frames. Two that are never reached
  /// stand before the first.
  Rows<double> alpha_;
};

/// Calls `body(T, index)` for each sequence, where a frame and a label take `cost` operations.
template <class Body>
void for_each_sequence(DType dtype, const Ctc& p, int64_t cost, const Body& body) {
  int64_t work = 0;
  for (const CtcSequence& s : p.sequences)
    work += cost * std::ssize(s.frames) * (1 + std::ssize(s.labels));
  run_tasks(std::ssize(p.sequences), work, [&](int64_t i) {
    const FlushDenormals flush;
    dtype == DType::Float32 ? body(float{}, i) : body(double{}, i);
  });
}

}  // namespace

void ctc(DType dtype, const Ctc& problem, In log_probs, Out losses, Out slopes) {
  for_each_sequence(dtype, problem, 32, [&]<class T>(T, int64_t i) {
    const CtcSequence& s = problem.sequences[i];
    const Alignments<T> alignments(problem, s, log_probs);
    const double total = alignments.total();
    static_cast<T*>(losses)[i] = static_cast<T>(-total);
    if (!slopes.given()) return;
    const Rows<T> own{slopes.plus(s.first_slope, dtype), 1 + std::ssize(s.labels)};
    if (total == never) return copy_rows({}, own, std::ssize(s.frames), own.stride);
    alignments.write_slopes(total, own);
  });
}

void ctc_backward(DType dtype, const Ctc& problem, In slopes, In loss_gradients, Out gradient) {
  for_each_sequence(dtype, problem, 1, [&]<class T>(T, int64_t i) {
    const CtcSequence& s = problem.sequences[i];
    const T scale = static_cast<const T*>(loss_gradients)[i];
    const T* slope = slopes.plus(s.first_slope, dtype);
    for (const int64_t frame : s.frames) {
      T* const row = gradient.plus(frame * problem.classes, dtype);
      row[problem.blank] += scale * *slope++;
      for (const int64_t label : s.labels) row[label] += scale * *slope++;
    }
  });
}

}  // namespace spool::kernels
#endif
