#pragma once

#include <spool/data/text_metrics.hpp>
#include <spool/nn/metrics.hpp>

// Scoring a model on data that it was not trained on.
namespace examples {

/// How many of `count` samples to hold out: that fraction, rounded up, but never all.
int64_t held_out_count(double fraction, int64_t count);

/// `things` is what was counted, such as "words".
void print_test_scores(const spool::nn::ConfusionMatrix& scores, const char* things);
void print_test_scores(const spool::data::SpanScores& scores);

}  // namespace examples
