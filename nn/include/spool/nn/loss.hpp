#pragma once

#include "spool/nn/lift.hpp"

/// @file
/// Every loss follows one rule: an ignored term is never read, and never counts in a mean. A term
/// is ignored if it is padding, if `keep` is false there, or if its target is `ignore_index`.
///
/// Input and target may be of different kinds, as long as their lengths agree. A bare tensor beside
/// a batch is taken to be laid out like that batch's `data()`. Classes lie along the last dim.

namespace spool::nn {

enum class Reduction : uint8_t {
  /// Each term's loss, in the input's layout, with 0 where it is ignored.
  None,
  /// The sum over the weight. It is 0, with a gradient of 0, if nothing counts.
  Mean,
  Sum,
  /// The sum over the number of sequences, or over a bare tensor's first size.
  BatchMean,
};

/// A loss before its division. Adding these up over micro-batches or ranks, and dividing once,
/// gives what one large batch would.
struct LossParts {
  Tensor sum{};
  /// The number of terms that count, or the sum of their class weights.
  double weight = 0;

  Tensor mean() const;
  LossParts& operator+=(const LossParts& other);
  friend LossParts operator+(LossParts a, const LossParts& b) { return a += b; }
};

struct CrossEntropyOptions {
  /// `[classes]`.
  Tensor weight{};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
  double label_smoothing = 0;
  /// Bool or Int64, shaped like the terms or like their leading dims. True or 1 keeps.
  Tensor keep{};
};

struct NLLOptions {
  Tensor weight{};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
  Tensor keep{};
};

struct LossOptions {
  Reduction reduction = Reduction::Mean;
  Tensor keep{};
};

struct HuberOptions {
  Reduction reduction = Reduction::Mean;
  double delta = 1;
  Tensor keep{};
};

struct BCEWithLogitsOptions {
  /// Both weights broadcast to the input's data. Neither changes the mean's denominator.
  Tensor weight{};
  Reduction reduction = Reduction::Mean;
  Tensor pos_weight{};
  Tensor keep{};
};

struct KLDivOptions {
  Reduction reduction = Reduction::Mean;
  bool log_target = false;
  Tensor keep{};
};

/// `[..., classes]` logits against `[...]` Int64 classes, or against `[..., classes]`
/// probabilities.
Tensor cross_entropy(const AnyInput& logits, const AnyInput& target,
                     const CrossEntropyOptions& options = {});
LossParts cross_entropy_parts(const AnyInput& logits, const AnyInput& target,
                              const CrossEntropyOptions& options = {});

/// `cross_entropy(linear(x, weight, bias), target)` for Int64 classes, without ever holding all the
/// logits. `bias` may be undefined. Unless under NoGrad, it does the work of backward at once.
Tensor linear_cross_entropy(const AnyInput& x, const Tensor& weight, const Tensor& bias,
                            const AnyInput& target, const CrossEntropyOptions& options = {});

/// `[..., classes]` log-probabilities against `[...]` Int64 classes.
Tensor nll_loss(const AnyInput& log_probs, const AnyInput& target, const NLLOptions& options = {});
LossParts nll_loss_parts(const AnyInput& log_probs, const AnyInput& target,
                         const NLLOptions& options = {});

/// @name Losses whose terms are single elements, with a target shaped like the input
/// @{
Tensor mse_loss(const AnyInput& input, const AnyInput& target, const LossOptions& options = {});
LossParts mse_loss_parts(const AnyInput& input, const AnyInput& target,
                         const LossOptions& options = {});

Tensor l1_loss(const AnyInput& input, const AnyInput& target, const LossOptions& options = {});
LossParts l1_loss_parts(const AnyInput& input, const AnyInput& target,
                        const LossOptions& options = {});

Tensor huber_loss(const AnyInput& input, const AnyInput& target, const HuberOptions& options = {});
LossParts huber_loss_parts(const AnyInput& input, const AnyInput& target,
                           const HuberOptions& options = {});
/// With PyTorch's default `beta` of 1, at which it is `huber_loss`.
inline Tensor smooth_l1_loss(const AnyInput& input, const AnyInput& target,
                             const LossOptions& options = {}) {
  return huber_loss(input, target, {.reduction = options.reduction, .keep = options.keep});
}

Tensor binary_cross_entropy_with_logits(const AnyInput& logits, const AnyInput& target,
                                        const BCEWithLogitsOptions& options = {});
LossParts binary_cross_entropy_with_logits_parts(const AnyInput& logits, const AnyInput& target,
                                                 const BCEWithLogitsOptions& options = {});

Tensor kl_div(const AnyInput& log_probs, const AnyInput& target, const KLDivOptions& options = {});
LossParts kl_div_parts(const AnyInput& log_probs, const AnyInput& target,
                       const KLDivOptions& options = {});
/// @}

/// A loss function together with its options.
template <class Options, Tensor (*Reduced)(const AnyInput&, const AnyInput&, const Options&),
          LossParts (*Parts)(const AnyInput&, const AnyInput&, const Options&)>
class Loss : public Module {
 public:
  Loss() = default;
  explicit Loss(Options options) : options_(std::move(options)) {}

  Tensor operator()(const AnyInput& input, const AnyInput& target) const {
    return Reduced(input, target, options_);
  }
  LossParts parts(const AnyInput& input, const AnyInput& target) const {
    return Parts(input, target, options_);
  }

  void visit([[maybe_unused]] Visitor& v) override {
    if constexpr (requires { options_.weight; }) v.buffer("weight", options_.weight);
    if constexpr (requires { options_.pos_weight; }) v.buffer("pos_weight", options_.pos_weight);
  }

 private:
  Options options_;
};

using CrossEntropyLoss = Loss<CrossEntropyOptions, cross_entropy, cross_entropy_parts>;
using NLLLoss = Loss<NLLOptions, nll_loss, nll_loss_parts>;
using MSELoss = Loss<LossOptions, mse_loss, mse_loss_parts>;
using L1Loss = Loss<LossOptions, l1_loss, l1_loss_parts>;
using HuberLoss = Loss<HuberOptions, huber_loss, huber_loss_parts>;
using BCEWithLogitsLoss = Loss<BCEWithLogitsOptions, binary_cross_entropy_with_logits,
                               binary_cross_entropy_with_logits_parts>;
using KLDivLoss = Loss<KLDivOptions, kl_div, kl_div_parts>;

}  // namespace spool::nn
