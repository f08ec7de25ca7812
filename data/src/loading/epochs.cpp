#include <unordered_map>
#include <utility>

#include "loading/batching.hpp"
#include "loading/dealing.hpp"
#include "loading/prefetch.hpp"
#include "loading/stop_request.hpp"
#include "spool/autograd.hpp"
#include "spool/data/dataset.hpp"
#include "training/settings.hpp"

namespace spool::data::detail {

namespace {

std::string kind_of(const Sampler& sampler) {
  if (const auto* random = sampler.target<RandomSampler>())
    return random->replacement ? "RandomSampler with replacement" : "RandomSampler";
  if (sampler.target<SequentialSampler>() != nullptr) return "SequentialSampler";
  if (sampler.target<WeightedRandomSampler>() != nullptr) return "WeightedRandomSampler";
  return sampler ? "a function" : "not set";
}

std::string kind_of(const BatchSampler& sampler) {
  if (sampler.target<BucketBatchSampler>() != nullptr) return "BucketBatchSampler";
  if (sampler.target<TokenBudgetBatchSampler>() != nullptr) return "TokenBudgetBatchSampler";
  return sampler ? "a function" : "not set";
}

int64_t digest_of(const std::vector<Indices>& batches) {
  Generator mixed;
  for (const Indices& batch : batches) {
    for (const int64_t index : batch) mixed = mixed.fork(index);
    mixed = mixed.fork(UINT64_MAX);
  }
  return mixed.state_dict().at("state").item<int64_t>() | 1;
}

}  // namespace

struct Batches {
  Batches(std::function<Job()> take_job, int64_t workers, int64_t depth)
      : rest(std::move(take_job), workers, depth), first(rest.next()) {}

  Prefetcher rest;
  AnyBatch first;
};

/// Keeps its loader's count, until a newer loop takes over. An error ends it.
class CountedLoop final : public Loop {
 public:
  CountedLoop(std::shared_ptr<Epochs> epochs, Epochs::Open open)
      : epochs_(std::move(epochs)), open_(std::move(open)), number_(epochs_->current_loop_) {}
  ~CountedLoop() override {
    // An error of the loader's own has ended the epoch. Any other has only interrupted it.
    if (is_current()) epochs_->leave(!ended_ && std::uncaught_exceptions() > exceptions_);
  }

  /// Fetches the first batch, which alone is no more than a peek.
  void start() {
    const Epochs::Place before = epochs_->place_;
    const bool reuses = !epochs_->has_size_ && before.order == 0;
    batches_ = reuses ? std::exchange(epochs_->peeked_, {}) : nullptr;
    if (!batches_) {
      const DataLoaderOptions& o = epochs_->options_;
      batches_ = std::make_shared<Batches>(jobs_from(before), o.num_workers,
                                           o.num_workers * o.prefetch_factor);
    }
    take(batches_->first);
    if (batch_ && reuses) epochs_->peeked_ = batches_;
    if (batch_) epochs_->before_peek_ = before;
    if (!batch_ && before.batches_given > 0) resumed_at_end_ = before;
    require(
        batch_ || epochs_->has_size_ || before.batches_given > 0 || !epochs_->has_given_,
        "DataLoader: the stream gave batches before, and gives none now, so it can be read only "
        "once. Keep its samples in a vector, or open it anew for each epoch with data::Stream");
    epochs_->has_given_ = epochs_->has_given_ || batch_;
  }

  void* batch() override {
    if (const auto end = std::exchange(resumed_at_end_, {}); end && epochs_->current_loop_ == 0) {
      epochs_->current_loop_ = number_;  // a peek shows the next epoch, and stays in this one
      start();
      epochs_->before_peek_ = end;
    }
    const std::optional<Epochs::Place> before = epochs_->before_peek_;
    if (is_current() && before && before->batches_given == 0 && before->order != before->peeks) {
      epochs_->before_peek_.reset();
      epochs_->place_ = *before;
      epochs_->place_.order = before->peeks;
      batches_.reset();
      start();
    }
    require(batch_ != nullptr, "DataLoader: the epoch has no more batches");
    return batch_.get();
  }

  bool has_ended() override {
    stop_peeking();
    return !batch_;
  }

  void advance() override {
    stop_peeking();
    batch_.reset();
    if (std::exchange(ended_, true) || number_ == epochs_->last_cut_ || !batches_) return;
    batches_->first.reset();
    take(batches_->rest.next());
  }

 private:
  /// A resumed epoch passes over the jobs that were done, which for a stream reads up to its place.
  std::function<Job()> jobs_from(const Epochs::Place& place) const {
    return [job_for = open_(Epochs::draws(epochs_->generator_, place)),
            skipped = place.batches_given, number = int64_t{0}]() mutable {
      while (number < skipped) {
        require(
            job_for(number++) != nullptr,
            "DataLoader: its state is from after batch {}, but the epoch now has fewer; give it "
            "the data that it had",
            skipped);
      }
      return job_for(number++);
    };
  }

  void take(AnyBatch batch) {
    batch_ = std::move(batch);
    ended_ = !batch_;
    if (!is_current()) return;
    ++epochs_->place_.batches_given;
    if (ended_) epochs_->move_to({.epoch = epochs_->place_.epoch + 1});
  }

  void stop_peeking() {
    resumed_at_end_.reset();
    if (!is_current()) return;
    epochs_->before_peek_.reset();
    epochs_->peeked_.reset();
  }

  bool is_current() const { return epochs_->current_loop_ == number_; }

  std::shared_ptr<Epochs> epochs_;
  Epochs::Open open_;
  int64_t number_;
  bool ended_ = true;
  std::optional<Epochs::Place> resumed_at_end_;
  int exceptions_ = std::uncaught_exceptions();
  std::shared_ptr<Batches> batches_;
  AnyBatch batch_;
};

Epochs::Epochs(DataLoaderOptions options, bool has_size)
    : options_(std::move(options)),
      has_size_(has_size),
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

EpochDraws Epochs::draws(const Generator& generator, const Place& place) {
  const Generator usual = generator.fork(place.epoch);
  return {place.order == 0 ? usual : usual.fork(3).fork(place.order)};
}

std::vector<Indices> Epochs::whole_batches(int64_t size, const EpochDraws& draws) const {
  const DataLoaderOptions& o = options_;
  const GeneratorScope scope(draws.for_order());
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
  if (planned_) return *planned_;
  if (o.sampler || o.batch_sampler)
    return std::ssize(whole_batches(size, draws(generator_, place_)));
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
  const std::vector<Indices> whole = whole_batches(size, draws(generator_, place_));
  if (may_repeat) place_.digest = digest_of(whole);
  for (const Indices& batch : whole) {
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

void Epochs::move_to(Place place) {
  place_ = place;
  current_loop_ = 0;
  before_peek_.reset();
  peeked_.reset();
  planned_.reset();
}

void Epochs::leave(bool interrupted) {
  if (current_loop_ == 0) return;
  if (before_peek_) {
    const Place before = *before_peek_;
    const std::shared_ptr<Batches> stream = peeked_;
    move_to(before.batches_given > 0 ? before
                                     : Place{.epoch = before.epoch, .peeks = before.peeks + 1});
    peeked_ = stream;
  } else {
    // A run that is being stopped has not given up its epoch.
    move_to(interrupted || stop_requested ? place_ : Place{.epoch = place_.epoch + 1});
  }
}

void Epochs::end_epoch() {
  if (current_loop_ != 0) last_cut_ = current_loop_;
  if (current_loop_ != 0 || place_.batches_given > 0) move_to({.epoch = place_.epoch + 1});
}

std::unique_ptr<Loop> Epochs::begin(Open open) {
  leave(false);
  current_loop_ = ++loops_;
  auto loop = std::make_unique<CountedLoop>(shared_from_this(), std::move(open));
  loop->start();
  return loop;
}

TensorDict Epochs::state_dict(int64_t size) const {
  const DataLoaderOptions& o = options_;
  const Settings settings{setting("shuffle", o.shuffle), setting("drop_last", o.drop_last),
                          setting("sampler", kind_of(o.sampler)),
                          setting("batch_sampler", kind_of(o.batch_sampler))};
  return {{"generator", generator_.state_dict().at("state")},
          {"epoch", tensor(place_.epoch)},
          {"batches_given", tensor(place_.batches_given)},
          {"peeks", tensor(place_.peeks)},
          {"order", tensor(place_.order)},
          {"digest", tensor(place_.digest)},
          {"samples", tensor(size)},
          {"batch_size", tensor(o.batch_size)},
          {"settings", settings_as_tensor(settings)}};
}

void Epochs::load_state_dict(const TensorDict& given, int64_t size) {
  const TensorDict own = state_dict(size);
  TensorDict state = under_settings_of("loader", own, given);
  for (const char* name : {"peeks", "order", "digest"})
    state.try_emplace(name, tensor(0));  // older
  check_state_dict("loader", own, state);
  const auto number = [&](const char* name) { return state.at(name).item<int64_t>(); };
  for (const char* name : {"samples", "batch_size"}) {
    require(equal(own.at(name), state.at(name)),
            "load_state_dict: the loader has {} {}, but the state was saved with {}", name,
            own.at(name).item<int64_t>(), number(name));
  }
  const Place place{number("epoch"), number("batches_given"), number("peeks"), number("order"),
                    number("digest")};
  require(place.epoch >= 0 && place.batches_given >= 0,
          "load_state_dict: the loader's place is negative");
  Generator generator;
  generator.load_state_dict({{"state", state.at("generator")}});
  require(place.digest == 0 || !given.contains("settings") ||
              place.digest == digest_of(whole_batches(size, draws(generator, place))),
          "load_state_dict: the loader's sampler gives other batches than it did in the epoch that "
          "was saved. Give it its old arguments, and let it draw only from current_generator()");
  generator_ = generator;
  move_to(place);
}

}  // namespace spool::data::detail
