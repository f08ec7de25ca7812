#pragma once

#include "finetune/recipe.hpp"

namespace finetune {

/// Fits a new head to the encoder as it is, by logistic regression. A random head would spend the
/// few steps of a small set on itself, and meanwhile send noise into the encoder.
void fit_head(nn::BertForSequenceClassification& model, const std::vector<Sample>& samples);

}  // namespace finetune
