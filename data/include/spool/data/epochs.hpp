#pragma once

#include <memory>

#include "spool/autograd/random.hpp"
#include "spool/data/samplers.hpp"

namespace spool::data {

/// One of `count` equal shares.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

struct DataLoaderOptions {
  int64_t batch_size = 1;
  bool shuffle = false;
  /// In place of `shuffle`.
  Sampler sampler{};
  /// In place of `batch_size`, `shuffle`, `sampler` and `drop_last`.
  BatchSampler batch_sampler{};
  /// Threads that make batches ahead of the loop. They call the dataset and the collate at once.
  int64_t num_workers = 0;
  /// Leaves out a last batch that is not full.
  bool drop_last = false;
  /// Batches made ahead, for each worker.
  int64_t prefetch_factor = 2;
  /// Decides every epoch's order and draws. Unless set, it is drawn from the current generator.
  std::optional<uint64_t> seed{};
  /// Loads only this share of each batch. It may be no samples at all, which the built-in collates
  /// refuse.
  Shard shard{};
  /// Each sample's length. With these, the shards of a batch get about equal numbers of tokens.
  std::vector<int64_t> lengths{};
};

// The parts of DataLoader that do not depend on its types.
namespace detail {

using AnyBatch = std::shared_ptr<void>;
/// Makes one batch. An empty job ends the epoch.
using Job = std::function<AnyBatch()>;

/// A sample's index, and how often the epoch has given it before.
struct Pick {
  int64_t index;
  int64_t repeat = 0;
};

/// One epoch's random streams. No draw depends on which thread makes it, or when.
struct EpochDraws {
  Generator for_order() const { return epoch.fork(0); }
  Generator for_sample(Pick pick) const {
    const Generator first = epoch.fork(1).fork(pick.index);
    return pick.repeat == 0 ? first : first.fork(pick.repeat);
  }
  Generator for_collate(int64_t batch, Shard shard) const {
    return epoch.fork(2).fork(batch).fork(shard.index);
  }

  Generator epoch;
};

/// One loop's batches, in order. Destroying it stops its workers.
class Loop {
 public:
  virtual ~Loop() = default;
  virtual void* batch() = 0;
  virtual bool has_ended() = 0;
  virtual void advance() = 0;
};

struct Batches;

/// A loader's settings, and how far it has come.
class Epochs : public std::enable_shared_from_this<Epochs> {
 public:
  /// A stream has no size.
  Epochs(DataLoaderOptions options, bool has_size);

  const DataLoaderOptions& options() const { return options_; }
  int64_t finished() const { return place_.epoch; }
  int64_t batches_given() const { return place_.batches_given; }
  /// How many batches the epoch has that is running, or that comes next.
  int64_t batches(int64_t size) const;
  /// This shard's samples for each batch of the epoch that is beginning.
  std::vector<std::vector<Pick>> plan(int64_t size);

  /// Gives a function from batch numbers, which it is asked for in order from 0, to jobs.
  using Open = std::function<std::function<Job(int64_t)>(const EpochDraws&)>;
  std::unique_ptr<Loop> begin(Open open);
  void end_epoch();

  TensorDict state_dict(int64_t size) const;
  void load_state_dict(const TensorDict& given, int64_t size);

 private:
  friend class CountedLoop;

  struct Place {
    int64_t epoch = 0;
    int64_t batches_given = 0;
    /// How often the epoch has been peeked at. Each peek shows another order, as in PyTorch.
    int64_t peeks = 0;
    /// Which of those orders is being given.
    int64_t order = 0;
    /// Of the indices that a sampler gave for it, or 0.
    int64_t digest = 0;
  };

  static EpochDraws draws(const Generator& generator, const Place& place);
  std::vector<Indices> whole_batches(int64_t size, const EpochDraws& draws) const;
  /// Ends the current loop, if there is one.
  void leave(bool interrupted);
  void move_to(Place place);

  DataLoaderOptions options_;
  bool has_size_;
  Generator generator_;
  Place place_;
  /// The loop that is in this epoch, or 0.
  int64_t current_loop_ = 0;
  /// Where that loop began, until it is compared with the end or advanced: so far it is a peek.
  std::optional<Place> before_peek_;
  int64_t loops_ = 0;
  /// The newest loop that `end_epoch` has cut short.
  int64_t last_cut_ = 0;
  /// How many batches the current loop has in all.
  std::optional<int64_t> planned_;
  bool has_given_ = false;
  /// A stream that was peeked at, which the next loop goes on with: it may not start again.
  std::shared_ptr<Batches> peeked_;
};

}  // namespace detail
}  // namespace spool::data
