#pragma once

#include <vector>

#include "spool/autograd/tensor.hpp"

// The primitives under nn::CRF. Their memory goes by tokens × tags.
namespace spool {

/// All are Float64, because a loss is the small difference of two sums over a whole sequence.
struct CrfScores {
  Tensor emissions;    ///< `[tokens, tags]`, sequence after sequence
  Tensor transitions;  ///< `[from, to]`
  Tensor start;        ///< `[tags]`
  Tensor end;          ///< `[tags]`
};

/// For each sequence, the log of the sum over all paths of `exp(score)`. An empty one gives 0.
Tensor crf_log_partition(const CrfScores& scores, const std::vector<int64_t>& lengths);

/// Int64 `[tokens]`: each sequence's best path.
Tensor crf_best_paths(const CrfScores& scores, const std::vector<int64_t>& lengths);

namespace composed {
Tensor crf_log_partition(const CrfScores& scores, const std::vector<int64_t>& lengths);
}

}  // namespace spool
