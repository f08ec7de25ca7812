#pragma once

#include "names/corpus.hpp"

// What a training run prints before and after.
namespace names {

void print_counts(const Split& split, const DataOptions& source);
/// Beside the scores of always answering with the commonest language in training.
void print_scores(const Split& split, const spool::nn::ConfusionMatrix& scores);

}  // namespace names
