#pragma once

#include "spool/nn/module.hpp"

/// @file
/// Weights that never change, and LoRA to tune a model around them. `linear`, `embedding` and the
/// right side of `matmul` take a frozen matrix, and gradients flow through it. Other ops refuse it.

namespace spool::nn {

/// How a frozen matrix is held. Int8 has a scale for each 32 elements of a row.
enum class Weights : uint8_t { Float32, BFloat16, Int8 };

/// Converts a Float32 matrix where it is, so that every handle to it sees the change.
void freeze(const Tensor& matrix, Weights form);
/// The same with other values, which `rows(first, count)` gives a few rows at a time.
void freeze(const Tensor& matrix, Weights form,
            const std::function<Tensor(int64_t first, int64_t count)>& rows);
/// Converts the matrices of each Linear, Embedding and MultiheadAttention, and stops the training
/// of every other parameter. `state_dict()` then gives Float32 copies of those matrices.
void freeze(Module& model, Weights form);

/// An ordinary copy of a matrix, frozen or not.
Tensor thawed(const Tensor& matrix);

struct LoRAOptions {
  /// What is added is scaled by `alpha / rank`.
  double alpha = 8;
};

/// Low-rank adaptation (Hu and others, 2021). While it lives, each projection in a model gives
/// `W x + alpha / rank × B(A(x))`. Only those small matrices train, and they are this module's.
class LoRA : public Module {
 public:
  /// Adapts each Linear and MultiheadAttention in `model`, apart from one that is tied to an
  /// Embedding there. It freezes the model, in Float32 where it is not frozen yet.
  LoRA(Module& model, int64_t rank, const LoRAOptions& options = {});
  /// The names are the projections', followed by "lora_A" and "lora_B". The scale is a buffer.
  void visit(Visitor& v) override;

  /// Adds `B A` into each weight, which becomes an ordinary tensor again, and then adapts nothing.
  void merge();

 private:
  struct Adapter;
  Tensor scale_;
  std::vector<std::shared_ptr<Adapter>> adapters_;
};

}  // namespace spool::nn
