#pragma once

#include "spool/data/collate.hpp"
#include "spool/data/epochs.hpp"
#include "spool/data/stream.hpp"

namespace spool::data {
namespace detail {

template <class D>
auto first_sample(D& dataset) {
  if constexpr (Dataset<D>) {
    return dataset[0];
  } else {
    return *std::begin(dataset);
  }
}

}  // namespace detail

/// For `DataLoaderOptions::lengths` and the samplers: the first dim of each sample, or of the first
/// member of a pair or tuple. It loads every sample.
template <Dataset D>
std::vector<int64_t> lengths_of(D&& given) {
  auto& dataset = detail::unwrap(given);
  std::vector<int64_t> lengths;
  for (size_t i = 0; i < static_cast<size_t>(dataset.size()); ++i) {
    if constexpr (std::convertible_to<decltype(dataset[i]), Tensor>) {
      lengths.push_back(dataset[i].size(0));
    } else {
      lengths.push_back(std::get<0>(dataset[i]).size(0));
    }
  }
  return lengths;
}

/// An input range of batches. Each loop over it is the next epoch, even after a `break`.
/// `*loader.begin()` only peeks, and uses up nothing.
///
/// The batches are the same for any number of workers: a sample's random draws depend only on the
/// seed, the epoch, its index and how often that has come before. An exception reaches the loop at
/// its batch.
template <class D, class Collate = StackCollate>
  requires Dataset<D> || Streaming<D>
class DataLoader {
 public:
  using Sample = decltype(detail::first_sample(std::declval<detail::Held<D>&>()));
  using Batch = std::invoke_result_t<Collate&, std::vector<Sample>>;

  explicit DataLoader(D&& dataset, const DataLoaderOptions& options = {}, Collate collate_fn = {})
      : dataset_(detail::hold(std::forward<D>(dataset))),
        collate_(std::make_shared<Collate>(std::move(collate_fn))),
        epochs_(std::make_shared<detail::Epochs>(options, Dataset<D>)) {}
  DataLoader(DataLoader&&) noexcept = default;
  DataLoader& operator=(DataLoader&&) noexcept = default;
  ~DataLoader() = default;

  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(std::unique_ptr<detail::Loop> loop) : loop_(std::move(loop)) {}
    Batch& operator*() const { return *static_cast<Batch*>(loop_->batch()); }
    bool operator==(std::default_sentinel_t /*end*/) const { return loop_->has_ended(); }
    void operator++(int) { ++*this; }
    Iterator& operator++() {
      loop_->advance();
      return *this;
    }

   private:
    std::unique_ptr<detail::Loop> loop_;
  };

  Iterator begin() {
    return Iterator(
        epochs_->begin([self = std::shared_ptr<DataLoader>(new DataLoader(*this))](
                           const detail::EpochDraws& draws) { return self->jobs(draws); }));
  }
  std::default_sentinel_t end() const { return {}; }

  /// The number of batches in an epoch.
  int64_t size() const
    requires Dataset<D>
  {
    return epochs_->batches(samples());
  }
  /// How many epochs lie before the one that is running, or that comes next.
  int64_t epoch() const { return epochs_->finished(); }
  /// How many batches of that epoch it has given.
  int64_t batches_given() const { return epochs_->batches_given(); }
  /// Gives up the rest of an epoch that has begun. A loop that is still running gets no more
  /// batches. Between epochs it does nothing.
  void end_epoch() { epochs_->end_epoch(); }

  /// After a load, the loader gives the batches that it would have given when the state was taken.
  TensorDict state_dict() const { return epochs_->state_dict(samples()); }
  void load_state_dict(const TensorDict& state) { epochs_->load_state_dict(state, samples()); }

 private:
  /// A loop keeps a copy, so that it may outlive the loader. Copies share their place.
  DataLoader(const DataLoader&) = default;

  int64_t samples() const {
    if constexpr (Dataset<D>) return static_cast<int64_t>(dataset_->size());
    return -1;
  }

  /// From a batch's number and samples to the batch.
  auto collator(const detail::EpochDraws& draws) const {
    return [collate = collate_, draws, shard = epochs_->options().shard](
               int64_t number, std::vector<Sample> samples) {
      const GeneratorScope scope(draws.for_collate(number, shard));
      return std::make_shared<Batch>((*collate)(std::move(samples)));
    };
  }

  std::function<detail::Job(int64_t)> jobs(const detail::EpochDraws& draws) const
    requires Dataset<D>
  {
    return [plan = epochs_->plan(samples()), dataset = dataset_, draws,
            collate = collator(draws)](int64_t number) -> detail::Job {
      if (number >= std::ssize(plan)) return {};
      return [=, picks = plan[number]] {
        std::vector<Sample> samples;
        for (const detail::Pick pick : picks) {
          const GeneratorScope scope(draws.for_sample(pick));
          samples.push_back((*dataset)[static_cast<size_t>(pick.index)]);
        }
        return collate(number, std::move(samples));
      };
    };
  }

  /// A stream is read in order, so only the collate runs in parallel.
  std::function<detail::Job(int64_t)> jobs(const detail::EpochDraws& draws) const
    requires Streaming<D>
  {
    return [next = detail::source_of(dataset_), o = epochs_->options(), draws,
            collate = collator(draws)](int64_t number) -> detail::Job {
      const auto samples = std::make_shared<std::vector<Sample>>();
      int64_t count = 0;
      for (; count < o.batch_size; ++count) {
        const GeneratorScope scope(draws.for_sample({number * o.batch_size + count}));
        std::optional<Sample> sample = next();
        if (!sample) break;
        if (count % o.shard.count == o.shard.index) samples->push_back(std::move(*sample));
      }
      if (count < (o.drop_last ? o.batch_size : 1)) return {};
      return [=] { return collate(number, std::move(*samples)); };
    };
  }

  std::shared_ptr<detail::Held<D>> dataset_;
  std::shared_ptr<Collate> collate_;
  std::shared_ptr<detail::Epochs> epochs_;
};

template <class D, class Collate = StackCollate>
DataLoader(D&&, const DataLoaderOptions& = {}, Collate = {}) -> DataLoader<D, Collate>;

}  // namespace spool::data
