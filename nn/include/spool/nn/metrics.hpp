#pragma once

#include "spool/nn/lift.hpp"

namespace spool::nn {

struct MetricOptions {
  int64_t ignore_index = -100;
};

/// Counts of true class against predicted class. Padding and ignored targets are skipped.
/// A score with nothing to count is 0.
class ConfusionMatrix {
 public:
  explicit ConfusionMatrix(int64_t classes, const MetricOptions& options = {});
  /// A copy has counts of its own.
  ConfusionMatrix(const ConfusionMatrix& other)
      : counts_(other.counts_.clone()), options_(other.options_) {}
  ConfusionMatrix& operator=(const ConfusionMatrix& other) {
    return *this = ConfusionMatrix(other);
  }
  ConfusionMatrix(ConfusionMatrix&&) noexcept = default;
  ConfusionMatrix& operator=(ConfusionMatrix&&) noexcept = default;
  ~ConfusionMatrix() = default;

  /// `predictions` are Int64 classes shaped like `target`, or `[..., classes]` float scores.
  void update(const AnyInput& predictions, const AnyInput& target);

  /// Int64 `[true class, predicted class]`. It shares the live counts.
  Tensor counts() const { return counts_; }
  int64_t total() const;
  /// How many targets had this class.
  int64_t support(int64_t label) const;

  double accuracy() const;
  double precision(int64_t label) const;
  double recall(int64_t label) const;
  double f1(int64_t label) const;
  /// The mean F1 of the classes that occur, as a target or as a prediction.
  double macro_f1() const;

 private:
  int64_t hits(int64_t label) const;
  int64_t predicted(int64_t label) const;

  Tensor counts_;
  MetricOptions options_;
};

}  // namespace spool::nn
