#pragma once

#include <string>

#include "spool/nn/module.hpp"

namespace spool::data {

/// A table of the model's modules and their parameters, with shapes and counts, and then the
/// totals. A tied parameter is listed and counted once.
std::string model_summary(const nn::Module& model);

}  // namespace spool::data
