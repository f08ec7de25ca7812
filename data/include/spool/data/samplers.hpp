#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

/// @file
/// A sampler is any callable from a dataset's size to one epoch's indices. It draws from
/// `current_generator()`, which the loader seeds for each epoch.

namespace spool::data {

using Indices = std::vector<int64_t>;
using Sampler = std::function<Indices(int64_t size)>;
/// One that makes the batches too.
using BatchSampler = std::function<std::vector<Indices>(int64_t size)>;

struct SequentialSampler {
  Indices operator()(int64_t size) const;
};

struct RandomSampler {
  bool replacement = false;
  /// The dataset's size unless set.
  std::optional<int64_t> num_samples{};

  Indices operator()(int64_t size) const;
};

struct WeightedSamplerOptions {
  bool replacement = true;
};

/// Draws each sample in proportion to its weight.
class WeightedRandomSampler {
 public:
  WeightedRandomSampler(std::vector<double> weights, int64_t num_samples,
                        const WeightedSamplerOptions& options = {})
      : weights_(std::move(weights)), num_samples_(num_samples), options_(options) {}
  Indices operator()(int64_t size) const;

 private:
  std::vector<double> weights_;
  int64_t num_samples_;
  WeightedSamplerOptions options_;
};

struct BucketOptions {
  bool shuffle = true;
  /// How many batches' worth of samples are sorted together. More gives less padding, and less
  /// variety.
  int64_t pool_batches = 50;
};

/// Batches of `batch_size` samples of about one length. Each sample comes once an epoch.
class BucketBatchSampler {
 public:
  BucketBatchSampler(std::vector<int64_t> lengths, int64_t batch_size,
                     const BucketOptions& options = {});
  std::vector<Indices> operator()(int64_t size) const;

 private:
  std::vector<int64_t> lengths_;
  int64_t batch_size_;
  BucketOptions options_;
};

struct TokenBudgetOptions {
  bool shuffle = true;
};

/// Batches of about one length, in which rows × longest row is at most `max_tokens`. Each sample
/// comes once an epoch, and every epoch has the same number of batches.
class TokenBudgetBatchSampler {
 public:
  TokenBudgetBatchSampler(std::vector<int64_t> lengths, int64_t max_tokens,
                          const TokenBudgetOptions& options = {});
  std::vector<Indices> operator()(int64_t size) const;

 private:
  std::vector<int64_t> lengths_;
  int64_t max_tokens_;
  TokenBudgetOptions options_;
};

}  // namespace spool::data
