#pragma once

#include <concepts>
#include <optional>
#include <variant>

#include "spool/nn/batch.hpp"
#include "spool/nn/module.hpp"

/// @file
/// How one function comes to take all three kinds of input, for spool's layers and for users'.

namespace spool::nn {

template <class T>
concept Batch = std::same_as<T, PaddedBatch> || std::same_as<T, PackedSequence>;

template <class T>
concept Input = Batch<T> || std::same_as<T, Tensor>;

/// A parameter that takes any Input.
using AnyInput = std::variant<Tensor, PaddedBatch, PackedSequence>;

struct TimeOptions {
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
};

/// A batch's `data()`, or the tensor itself.
Tensor data_of(const AnyInput& input);

/// Any Input as packed sequences. A bare `[steps, features]` or `[steps]` tensor is one sequence.
/// One with more dims is a batch with no padding, and only it looks at `batch_first`.
PackedSequence to_packed(const AnyInput& input, const TimeOptions& options = {});

/// The inverse of `to_packed`: `packed` as the kind and layout of `model`, with 0 in the padding.
/// If the lengths are not the model's, it is padded to its own longest.
Tensor like(const Tensor& model, const PackedSequence& packed, const TimeOptions& options = {});
PaddedBatch like(const PaddedBatch& model, const PackedSequence& packed,
                 const TimeOptions& options = {});
PackedSequence like(const PackedSequence& model, const PackedSequence& packed,
                    const TimeOptions& options = {});

/// Lifts `f` from `[..., features]` tensors to any Input. It is given a batch's real tokens only.
template <Input X, class F>
X map_tokens(const X& input, const F& f) {
  if constexpr (Batch<X>) {
    return input.map(std::cref(f));
  } else {
    return f(input);
  }
}

/// Lifts `f` from PackedSequence to any Input.
template <Input X, class F>
X map_sequences(const X& input, const F& f, const TimeOptions& options = {}) {
  return like(input, f(to_packed(input, options)), options);
}

/// A layer that treats each token alone. Write `forward`, and it takes every kind of input.
class TokenLayer : public Module {
 public:
  Tensor operator()(const Tensor& input) const;
  template <Batch X>
  X operator()(const X& input) const {
    return map_tokens(input, [&](const Tensor& x) { return forward_tokens(x); });
  }

  virtual Tensor forward(const Tensor& x) const = 0;

 protected:
  /// How many of the last dims `forward` mixes. A batch whose tokens have fewer is refused.
  virtual int64_t mixed_dims() const { return 0; }

 private:
  Tensor forward_tokens(const Tensor& tokens) const;
};

/// A layer that works along time. Write `forward`, and it takes every kind of input.
class SequenceLayer : public Module {
 public:
  template <Input X>
  X operator()(const X& input) const {
    return map_sequences(input, [&](const PackedSequence& x) { return named_forward(x); },
                         {options_.batch_first});
  }

  virtual PackedSequence forward(const PackedSequence& x) const = 0;

 protected:
  SequenceLayer() = default;
  explicit SequenceLayer(const TimeOptions& options) : options_(options) {}
  const TimeOptions& time_options() const { return options_; }

 private:
  PackedSequence named_forward(const PackedSequence& x) const;

  TimeOptions options_;
};

namespace detail {

/// A convolution or a pool. PyTorch's take the batch first, and its recurrent layers the steps, so
/// no default layout would be safe for a bare 3-dim tensor.
class SlidingLayer : public SequenceLayer {
 public:
  template <Input X>
  X operator()(const X& input) const {
    require_layout(input);
    return SequenceLayer::operator()(input);
  }

 protected:
  SlidingLayer(const char* name, std::optional<bool> batch_first)
      : SequenceLayer({batch_first.value_or(false)}),
        name_(name),
        has_layout_(batch_first.has_value()) {}
  void require_layout(const AnyInput& input) const;

 private:
  const char* name_;
  bool has_layout_;
};

}  // namespace detail

}  // namespace spool::nn
