#pragma once

#include "common/monitor.hpp"
#include "names/train.hpp"

// What a training run does before its loop, and after.
namespace names {

void print_counts(const Split& split, const DataOptions& source);

/// Saves the model, writes the report and prints the held-out scores.
void finish(const TrainOptions& options, const Classifier& model, const Split& split,
            const examples::Monitor& monitor, const nn::ConfusionMatrix& scores);

}  // namespace names
