#pragma once

#include "spool/nn/carried.hpp"

/// @file
/// Layers that mark each token with its position, counted from its sequence's first real token.

namespace spool::nn {

class PositionLayer : public SequenceLayer {
 public:
  using SequenceLayer::operator();
  /// Counts each sequence from its offset, and gives the offsets after this chunk.
  template <Input X>
  Continued<X, Offsets> operator()(const X& chunk, const Offsets& offsets) const {
    const auto [output, next] = run(to_packed(chunk, time_options()), offsets);
    return {like(chunk, output, time_options()), next};
  }
  PackedSequence forward(const PackedSequence& x) const override { return run(x, {}).output; }

 protected:
  using SequenceLayer::SequenceLayer;
  /// Row `i` is at position `positions[steps[i]]`. Rows share positions where they can.
  virtual Tensor mark(const Tensor& rows, const Tensor& positions, const Tensor& steps) const = 0;

 private:
  Continued<PackedSequence, Offsets> run(const PackedSequence& x, const Offsets& offsets) const;
};

/// The 2017 Transformer's: feature `2i` gains `sin(position / 10000^(2i / features))`, and feature
/// `2i + 1` the cosine.
class SinusoidalPositions : public PositionLayer {
 public:
  SinusoidalPositions() = default;
  explicit SinusoidalPositions(const TimeOptions& options) : PositionLayer(options) {}

 private:
  Tensor mark(const Tensor& rows, const Tensor& positions, const Tensor& steps) const override;
};

class LearnedPositions : public PositionLayer {
 public:
  LearnedPositions(int64_t max_length, int64_t features, const TimeOptions& options = {});
  void visit(Visitor& v) override { v("weight", weight); }

  Tensor weight;  ///< `[max_length, features]`

 private:
  Tensor mark(const Tensor& rows, const Tensor& positions, const Tensor& steps) const override;
};

struct RotaryOptions {
  double theta = 10'000;
  /// The layout of a bare tensor of 3 or 4 dims. A batch's own layout wins.
  bool batch_first = false;
};

/// Llama's, for queries and keys whose tokens are `[features]` or `[heads, features]`: it turns
/// features `i` and `i + features / 2` by the angle `position / theta^(2i / features)`.
class RotaryPositions : public PositionLayer {
 public:
  RotaryPositions() = default;
  explicit RotaryPositions(const RotaryOptions& options);

 private:
  Tensor mark(const Tensor& rows, const Tensor& positions, const Tensor& steps) const override;

  double theta_ = RotaryOptions{}.theta;
};

}  // namespace spool::nn
