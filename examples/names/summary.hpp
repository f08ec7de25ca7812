#pragma once

#include "common/monitor.hpp"
#include "names/train.hpp"

// What a training run does before its loop, and after.
namespace names {

void print_counts(const Split& split, const DataOptions& source);

/// Moves the handicap into the model and saves it, writes the report and prints the scores.
void finish(const TrainOptions& options, Classifier& model, const Split& split,
            const examples::Monitor& monitor, const nn::ConfusionMatrix& scores);

}  // namespace names
