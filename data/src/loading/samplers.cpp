#include "loading/batching.hpp"
#include "spool/autograd.hpp"

namespace spool::data {
namespace {

void require_one_each(const char* sampler, const char* what, size_t count, int64_t size) {
  require(static_cast<int64_t>(count) == size, "{}: got {} {} for a dataset of {} samples", sampler,
          count, what, size);
}

/// Samples of equal length keep their order.
Indices by_length(const Indices& indices, const std::vector<int64_t>& lengths) {
  std::vector<int64_t> keys;
  for (const int64_t index : indices) keys.push_back(lengths[index]);
  return index_select(tensor(indices), 0, sort(tensor(keys)).indices).to_vector<int64_t>();
}

Indices every_index(int64_t size, bool shuffle) {
  return shuffle ? RandomSampler()(size) : SequentialSampler()(size);
}

std::vector<Indices> reordered(std::vector<Indices> batches, bool shuffle) {
  std::vector<Indices> result;
  for (const int64_t i : every_index(std::ssize(batches), shuffle))
    result.push_back(std::move(batches[i]));
  return result;
}

}  // namespace

Indices SequentialSampler::operator()(int64_t size) const {
  return arange(size).to_vector<int64_t>();
}

Indices RandomSampler::operator()(int64_t size) const {
  const int64_t count = num_samples.value_or(size);
  require(count == 0 || (count > 0 && size > 0), "RandomSampler: cannot draw {} samples from {}",
          count, size);
  Indices indices;
  while (std::ssize(indices) < count) {
    const Values<int64_t> more =
        (replacement ? randint(size, {count}) : randperm(size)).values<int64_t>();
    indices.insert(indices.end(), more.begin(), more.end());
  }
  indices.resize(count);
  return indices;
}

Indices WeightedRandomSampler::operator()(int64_t size) const {
  require_one_each("WeightedRandomSampler", "weights", weights_.size(), size);
  return multinomial(tensor(weights_), num_samples_, {options_.replacement}).to_vector<int64_t>();
}

BucketBatchSampler::BucketBatchSampler(std::vector<int64_t> lengths, int64_t batch_size,
                                       const BucketOptions& options)
    : lengths_(std::move(lengths)), batch_size_(batch_size), options_(options) {
  require(batch_size > 0 && options.pool_batches > 0,
          "BucketBatchSampler: batch_size and pool_batches must be positive, got {} and {}",
          batch_size, options.pool_batches);
}

std::vector<Indices> BucketBatchSampler::operator()(int64_t size) const {
  require_one_each("BucketBatchSampler", "lengths", lengths_.size(), size);
  const int64_t pool_size = batch_size_ * std::min(options_.pool_batches, size / batch_size_ + 1);
  Indices order;
  for (const Indices& pool : in_batches(every_index(size, options_.shuffle), pool_size)) {
    const Indices sorted = by_length(pool, lengths_);
    order.insert(order.end(), sorted.begin(), sorted.end());
  }
  return reordered(in_batches(order, batch_size_), options_.shuffle);
}

TokenBudgetBatchSampler::TokenBudgetBatchSampler(std::vector<int64_t> lengths, int64_t max_tokens,
                                                 const TokenBudgetOptions& options)
    : lengths_(std::move(lengths)), max_tokens_(max_tokens), options_(options) {
  require(max_tokens > 0, "TokenBudgetBatchSampler: max_tokens must be positive, got {}",
          max_tokens);
  for (size_t i = 0; i < lengths_.size(); ++i) {
    require(lengths_[i] >= 0 && lengths_[i] <= max_tokens,
            "TokenBudgetBatchSampler: sample {} has length {}, which does not fit a budget of {}",
            i, lengths_[i], max_tokens);
  }
}

std::vector<Indices> TokenBudgetBatchSampler::operator()(int64_t size) const {
  require_one_each("TokenBudgetBatchSampler", "lengths", lengths_.size(), size);
  std::vector<Indices> batches;
  for (const int64_t index : by_length(every_index(size, options_.shuffle), lengths_)) {
    const int64_t rows_that_fit = max_tokens_ / std::max<int64_t>(lengths_[index], 1);
    if (batches.empty() || std::ssize(batches.back()) >= rows_that_fit) batches.emplace_back();
    batches.back().push_back(index);
  }
  return reordered(std::move(batches), options_.shuffle);
}

}  // namespace spool::data
