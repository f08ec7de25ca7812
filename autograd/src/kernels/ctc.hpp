#pragma once

#include <cstdint>
#include <span>

#include "kernels/rows.hpp"

namespace spool::kernels {

/// One sequence's CTC loss (Graves et al., 2006). If `gradient` is given, the loss's gradient is
/// added to it. Both matrices are `[frames, 1 + labels]`: the blank, and then each label in turn.
double ctc(Rows<const double> log_probs, int64_t frames, std::span<const int64_t> labels,
           Rows<double> gradient);

}  // namespace spool::kernels
