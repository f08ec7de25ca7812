#pragma once

#include "spool/nn/lift.hpp"

/// @file
/// Layers that add each token's position to it, counted from its sequence's first real token.

namespace spool::nn {

/// The 2017 Transformer's: feature `2i` gains `sin(position / 10000^(2i / features))`, and feature
/// `2i + 1` the cosine.
class SinusoidalPositions : public SequenceLayer {
 public:
  SinusoidalPositions() = default;
  explicit SinusoidalPositions(const TimeOptions& options) : SequenceLayer(options) {}
  PackedSequence forward(const PackedSequence& x) const override;
};

class LearnedPositions : public SequenceLayer {
 public:
  LearnedPositions(int64_t max_length, int64_t features, const TimeOptions& options = {});
  void visit(Visitor& v) override { v("weight", weight); }
  PackedSequence forward(const PackedSequence& x) const override;

  Tensor weight;  ///< `[max_length, features]`
};

}  // namespace spool::nn
