#pragma once

#include <iterator>
#include <optional>

#include "spool/data/collate.hpp"
#include "spool/data/dataset.hpp"

namespace spool::data {

struct DataLoaderOptions {
  int64_t batch_size = 1;
  bool shuffle = false;
  /// Leaves out a last batch that is not full.
  bool drop_last = false;
  /// Decides every epoch's order. Unless set, it is drawn from the current generator.
  std::optional<uint64_t> seed{};
};

namespace detail {
std::vector<std::vector<int64_t>> plan_epoch(const DataLoaderOptions& options, int64_t samples,
                                             Generator generator);
}

/// An input range of batches. Each loop over it is the next epoch.
template <Dataset D, class Collate = StackCollate>
class DataLoader {
 public:
  using Sample = std::remove_cvref_t<decltype(std::declval<D&>()[0])>;
  using Batch = std::invoke_result_t<Collate&, std::vector<Sample>>;

  explicit DataLoader(D&& dataset, const DataLoaderOptions& options = {}, Collate collate_fn = {})
      : dataset_(detail::hold(std::forward<D>(dataset))),
        options_(options),
        collate_(std::move(collate_fn)),
        generator_(options.seed ? *options.seed : current_generator().next()) {
    require(options.batch_size > 0, "DataLoader: batch_size must be positive, got {}",
            options.batch_size);
  }

  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(DataLoader& loader) : loader_(&loader), plan_(loader.plan()) { ++*this; }
    Batch& operator*() const { return *batch_; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !batch_; }
    void operator++(int) { ++*this; }
    Iterator& operator++() {
      batch_.reset();
      if (next_ == plan_.size()) return *this;
      std::vector<Sample> samples;
      for (const int64_t index : plan_[next_++])
        samples.push_back((*loader_->dataset_)[static_cast<size_t>(index)]);
      batch_ = std::make_unique<Batch>(loader_->collate_(std::move(samples)));
      return *this;
    }

   private:
    DataLoader* loader_;
    std::vector<std::vector<int64_t>> plan_;
    size_t next_ = 0;
    std::unique_ptr<Batch> batch_;
  };

  Iterator begin() {
    ++epoch_;
    return Iterator(*this);
  }
  std::default_sentinel_t end() const { return {}; }
  /// The number of batches in an epoch.
  int64_t size() const { return std::ssize(plan()); }

 private:
  auto plan() const {
    return detail::plan_epoch(options_, static_cast<int64_t>(dataset_->size()),
                              generator_.fork(epoch_));
  }

  std::shared_ptr<std::remove_reference_t<D>> dataset_;
  DataLoaderOptions options_;
  Collate collate_;
  Generator generator_;
  uint64_t epoch_ = 0;
};

template <class D, class Collate = StackCollate>
DataLoader(D&&, const DataLoaderOptions& = {}, Collate = {}) -> DataLoader<D, Collate>;

}  // namespace spool::data
