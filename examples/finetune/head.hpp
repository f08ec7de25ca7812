#pragma once

#include <spool/nn.hpp>

namespace finetune {

using namespace spool;

/// The ids, and one label, or one for each piece.
using Sample = std::pair<Tensor, Tensor>;

/// Fits a new head to the encoder as it is, by logistic regression. A random head would spend the
/// few steps of a small set on itself, and meanwhile send noise into the encoder.
void fit_head(nn::BertForSequenceClassification& model, const std::vector<Sample>& samples);

}  // namespace finetune
