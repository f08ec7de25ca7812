#pragma once

#include "spool/autograd/tensor.hpp"

/// @file
/// Each fills a tensor in place, whether or not it is trainable, and returns it.

namespace spool::nn::init {

Tensor constant_(const Tensor& tensor, Scalar value);
Tensor zeros_(const Tensor& tensor);
Tensor ones_(const Tensor& tensor);
Tensor uniform_(const Tensor& tensor, double a = 0, double b = 1);
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);

/// Variance `2 gain² / (fan_in + fan_out)`.
Tensor xavier_uniform_(const Tensor& tensor, double gain = 1);
Tensor xavier_normal_(const Tensor& tensor, double gain = 1);

/// Variance `2 / ((1 + a²) fan_in)`, for a leaky ReLU of negative slope `a`.
Tensor kaiming_uniform_(const Tensor& tensor, double a = 0);
Tensor kaiming_normal_(const Tensor& tensor, double a = 0);

/// Orthogonal rows of length `gain`, or columns if there are fewer of those.
Tensor orthogonal_(const Tensor& tensor, double gain = 1);

/// While it lives, this thread's new layers leave their random weights unset and their memory
/// untouched. It is for a model whose every weight is about to be loaded.
struct Skip {
  Skip();
  Skip(const Skip&) = delete;
  Skip& operator=(const Skip&) = delete;
  ~Skip();
};

}  // namespace spool::nn::init
