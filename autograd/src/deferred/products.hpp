#pragma once

#include <unordered_map>

#include "spool/autograd/primitive.hpp"

namespace spool {

/// Shares of gradients that are products, held back until there are enough for a large one.
class PendingProducts {
 public:
  void add(Tensor& total, Gradient share);
  /// Brings these totals up to date.
  void settle(std::span<Tensor> totals);

 private:
  struct Factors {
    std::vector<Tensor> left;
    std::vector<Tensor> right;
    int64_t rows = 0;
    /// The sum of their storages' versions, which only grow.
    uint64_t versions = 0;
  };
  static void multiply(Tensor& total, Factors factors);

  std::unordered_map<Tensor*, Factors> pending_;
};

/// One such share, as a whole gradient.
Tensor multiplied(Gradient share);

}  // namespace spool
