#include <unordered_map>
#include <utility>

#include "loading/batching.hpp"
#include "loading/dealing.hpp"
#include "loading/prefetch.hpp"
#include "spool/autograd.hpp"
#include "spool/autograd/warning.hpp"
#include "spool/data/dataset.hpp"

namespace spool::data::detail {

/// Keeps its loader's count, until a newer loop takes over. An error ends it.
class CountedLoop : public Loop {
 public:
  CountedLoop(std::shared_ptr<Epochs> epochs, std::function<Job()> take_job)
      : epochs_(std::move(epochs)),
        number_(epochs_->current_loop_),
        batches_(std::move(take_job), epochs_->options_.num_workers,
                 epochs_->options_.num_workers * epochs_->options_.prefetch_factor) {}

  ~CountedLoop() override { epochs_->last_left_ = std::max(epochs_->last_left_, number_); }

  AnyBatch next() override {
    if (std::exchange(ended_, true) || number_ == epochs_->last_cut_) return nullptr;
    AnyBatch batch = batches_.next();
    ended_ = !batch;
    if (epochs_->current_loop_ != number_) return batch;
    ++epochs_->batches_given_;
    if (ended_) epochs_->move_to(epochs_->epoch_ + 1, 0);
    return batch;
  }

 private:
  std::shared_ptr<Epochs> epochs_;
  int64_t number_;
  bool ended_ = false;
  Prefetcher batches_;
};

Epochs::Epochs(DataLoaderOptions options, bool has_size)
    : options_(std::move(options)),
      generator_(options_.seed ? *options_.seed : current_generator().next()) {
  const DataLoaderOptions& o = options_;
  require(o.batch_size > 0, "DataLoader: batch_size must be positive, got {}", o.batch_size);
  require(o.num_workers >= 0 && o.num_workers <= 1024,
          "DataLoader: num_workers must be from 0 to 1024, got {}", o.num_workers);
  require(o.prefetch_factor > 0 && o.prefetch_factor <= INT32_MAX,
          "DataLoader: prefetch_factor must be from 1 to {}, got {}", INT32_MAX, o.prefetch_factor);
  require(o.shard.index >= 0 && o.shard.index < o.shard.count,
          "DataLoader: there is no shard {} of {}", o.shard.index, o.shard.count);
  require(!o.shuffle || !o.sampler,
          "DataLoader: a sampler decides the order, so leave out shuffle");
  require(!o.batch_sampler || (o.batch_size == 1 && !o.shuffle && !o.sampler && !o.drop_last),
          "DataLoader: a batch_sampler makes the batches, so leave out batch_size, shuffle, "
          "sampler and drop_last");
  require(
      has_size || (!o.shuffle && !o.sampler && !o.batch_sampler),
      "DataLoader: a stream has no indices to shuffle or sample; wrap it in data::shuffle_buffer");
  require(has_size || o.lengths.empty(), "DataLoader: a stream has no indices to give lengths for");
}

std::vector<Indices> Epochs::whole_batches(int64_t size, int64_t epoch) const {
  const DataLoaderOptions& o = options_;
  const GeneratorScope scope(draws(epoch).for_order());
  const Sampler usual = o.shuffle ? Sampler(RandomSampler()) : SequentialSampler();
  std::vector<Indices> batches =
      o.batch_sampler ? o.batch_sampler(size)
                      : in_batches((o.sampler ? o.sampler : usual)(size), o.batch_size);
  if (o.drop_last && !batches.empty() && std::ssize(batches.back()) < o.batch_size)
    batches.pop_back();
  for (const Indices& batch : batches) check_indices(batch, size);
  return batches;
}

int64_t Epochs::batches(int64_t size) const {
  const DataLoaderOptions& o = options_;
  if (planned_ && !was_left()) return *planned_;
  if (o.sampler || o.batch_sampler) return std::ssize(whole_batches(size, finished()));
  return size / o.batch_size + (size % o.batch_size != 0 && !o.drop_last ? 1 : 0);
}

std::vector<std::vector<Pick>> Epochs::plan(int64_t size) {
  const DataLoaderOptions& o = options_;
  require(o.lengths.empty() || std::ssize(o.lengths) == size,
          "DataLoader: there are {} lengths for {} samples", o.lengths.size(), size);
  require(std::ranges::all_of(o.lengths, [](int64_t length) { return length >= 0; }),
          "DataLoader: lengths cannot be negative");
  const bool may_repeat = o.sampler || o.batch_sampler;
  std::unordered_map<int64_t, int64_t> given;  // by all the shards, so that they draw as one would
  std::vector<std::vector<Pick>> shares;
  for (const Indices& batch : whole_batches(size, epoch_)) {
    std::vector<Pick>& share = shares.emplace_back();
    const std::vector<int64_t> shards = deal(batch, o.lengths, o.shard.count);
    for (int64_t i = 0; i < std::ssize(batch); ++i) {
      const Pick pick{batch[i], may_repeat ? given[batch[i]]++ : 0};
      if (shards[i] == o.shard.index) share.push_back(pick);
    }
  }
  planned_ = std::ssize(shares);
  return shares;
}

void Epochs::move_to(int64_t epoch, int64_t batches_given) {
  epoch_ = epoch;
  batches_given_ = batches_given;
  current_loop_ = 0;
  planned_.reset();
  saved_after_leaving_ = false;
}

void Epochs::end_epoch() {
  if (current_loop_ != 0) last_cut_ = current_loop_;
  if (current_loop_ != 0 || batches_given_ > 0) move_to(epoch_ + 1, 0);
}

std::unique_ptr<Loop> Epochs::begin(
    const std::function<std::function<Job(int64_t)>(const EpochDraws&)>& open) {
  if (saved_after_leaving_) {
    warn_once(
        "DataLoader: its state was taken after a loop was left early, so a resumed run would "
        "finish the epoch that this run skips; call end_epoch() before saving");
  }
  if (current_loop_ != 0) move_to(epoch_ + 1, 0);  // the last loop was left early
  current_loop_ = ++loops_;
  // A resumed epoch passes over the jobs that were done, which for a stream reads up to its place.
  auto take_job = [job_for = open(draws(epoch_)), skipped = batches_given_,
                   number = int64_t{0}]() mutable {
    while (number < skipped) {
      if (!job_for(number++)) return Job();
    }
    return job_for(number++);
  };
  return std::make_unique<CountedLoop>(shared_from_this(), std::move(take_job));
}

TensorDict Epochs::state_dict(int64_t size) {
  saved_after_leaving_ = was_left() && planned_ != batches_given_;
  return place(size);
}

TensorDict Epochs::place(int64_t size) const {
  return {{"generator", generator_.state_dict().at("state")},
          {"epoch", tensor(epoch_)},
          {"batches_given", tensor(batches_given_)},
          {"samples", tensor(size)},
          {"batch_size", tensor(options_.batch_size)}};
}

void Epochs::load_state_dict(const TensorDict& state, int64_t size) {
  const TensorDict own = place(size);
  check_state_dict("loader", own, state);
  const auto number = [&](const char* name) { return state.at(name).item<int64_t>(); };
  for (const char* name : {"samples", "batch_size"}) {
    require(equal(own.at(name), state.at(name)),
            "load_state_dict: the loader has {} {}, but the state was saved with {}", name,
            own.at(name).item<int64_t>(), number(name));
  }
  require(number("epoch") >= 0 && number("batches_given") >= 0,
          "load_state_dict: the loader's place is negative");
  generator_.load_state_dict({{"state", state.at("generator")}});
  move_to(number("epoch"), number("batches_given"));
}

}  // namespace spool::data::detail
