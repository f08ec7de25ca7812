#pragma once

#include "spool/nn/loss.hpp"

namespace spool::nn {

/// The terms that a loss counts, taken out of its input and target. A term is one element, or one
/// row of class scores. This is where the rule on ignored terms lives.
class Terms {
 public:
  enum class Kind : uint8_t { Element, ClassRow };

  Terms(const char* op, Kind kind, const AnyInput& input, const AnyInput& target,
        const Tensor& keep);

  /// `[count]`, or `[count, classes]`.
  const Tensor& input() const { return input_; }
  /// `[count]`, or like the input.
  const Tensor& target() const { return target_; }
  int64_t count() const { return input_.size(0); }

  /// What `Reduction::BatchMean` divides by.
  int64_t batch_size() const;
  /// An elementwise loss's weights, which broadcast to the input's data, as `[count]`.
  Tensor weights(const Tensor& given) const;

  /// From `[count]` losses to the input's layout.
  Tensor spread(const Tensor& losses) const;

 private:
  Tensor real_rows(const char* role, const AnyInput& value) const;
  Tensor pick(const Tensor& rows) const;
  Tensor kept_positions(const Tensor& keep) const;

  const char* op_;
  /// The input if it is a batch, or else the target: what gives a bare tensor its lengths.
  AnyInput frame_;
  Dims shape_;
  /// The flat positions that `keep` keeps, or undefined for all.
  Tensor kept_;
  Tensor input_;
  Tensor target_;
};

/// Each counted term's loss, and the mean's denominator.
struct TermLosses {
  Terms terms;
  Tensor losses;
  double weight;

  Reduction reduction;

  LossParts parts() const;
  Tensor reduced() const;
};

/// `weight * value`, where a weight of 0 cancels even an infinite value.
Tensor weighted(const Tensor& weight, const Tensor& value);

}  // namespace spool::nn
