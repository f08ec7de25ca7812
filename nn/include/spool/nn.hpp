#pragma once

#include "spool/autograd.hpp"
#include "spool/nn/attention.hpp"
#include "spool/nn/batch.hpp"
#include "spool/nn/carried.hpp"
#include "spool/nn/cells.hpp"
#include "spool/nn/convolution.hpp"
#include "spool/nn/crf.hpp"
#include "spool/nn/ctc.hpp"
#include "spool/nn/frozen.hpp"
#include "spool/nn/init.hpp"
#include "spool/nn/layers.hpp"
#include "spool/nn/lift.hpp"
#include "spool/nn/linear_recurrence.hpp"
#include "spool/nn/loss.hpp"
#include "spool/nn/metrics.hpp"
#include "spool/nn/module.hpp"
#include "spool/nn/normalization.hpp"
#include "spool/nn/pack.hpp"
#include "spool/nn/pooling.hpp"
#include "spool/nn/positions.hpp"
#include "spool/nn/recurrent.hpp"
#include "spool/nn/resampling.hpp"
#include "spool/nn/scan.hpp"
#include "spool/nn/search.hpp"
#include "spool/nn/sequence_ops.hpp"
#include "spool/nn/sequential.hpp"
#include "spool/nn/transformer.hpp"
#include "spool/optim/averaging.hpp"
#include "spool/optim/clip.hpp"
#include "spool/optim/optimizers.hpp"
#include "spool/optim/schedules.hpp"

namespace spool {
using nn::conv1d, nn::layer_norm;  // PyTorch has these in `torch` too
}

/// `namespace F = nn::functional;` finds the ops, such as `F::relu`, and the losses.
namespace spool::nn::functional {
using namespace spool;      // NOLINT(google-build-using-namespace)
using namespace spool::nn;  // NOLINT(google-build-using-namespace)
}  // namespace spool::nn::functional

// spool::nn brings this, and spool::nn_core does not.
#if __has_include("spool/nn/bert.hpp")
#include "spool/nn/bert.hpp"
#include "spool/nn/llama.hpp"
#endif
