#pragma once

#include <spool/nn/metrics.hpp>

#include "common/history.hpp"

namespace examples {

/// One HTML page that needs no other file: curves, the confusion matrix and each class's scores.
std::string report_page(const std::string& title, const std::vector<EpochRecord>& epochs,
                        const spool::nn::ConfusionMatrix& scores,
                        const std::vector<std::string>& labels);
/// The same for a language model: curves of the loss and the perplexity.
std::string report_page(const std::string& title, const std::vector<EpochRecord>& epochs);

}  // namespace examples
