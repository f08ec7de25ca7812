#include <atomic>
#include <set>
#include <spool/data.hpp>
#include <thread>

#include "support.hpp"

namespace {

/// Each sample is its index times 1000, plus a random number.
struct Noisy {
  size_t size() const { return 23; }
  int64_t operator[](size_t index) const {
    return static_cast<int64_t>(index) * 1000 + current_generator().below(1000);
  }
};

data::Stream<int64_t> counting_to(int64_t end) {
  return data::Stream<int64_t>([end] {
    return [end, next = int64_t{0}]() mutable {
      return next < end ? std::optional(next++) : std::nullopt;
    };
  });
}

template <class Loader>
std::vector<Ints> two_epochs(Loader&& loader) {
  std::vector<Ints> batches;
  while (loader.epoch() < 2) {
    for (const Tensor& batch : loader) batches.push_back(ints(batch));
  }
  return batches;
}

auto noisy_loader(int64_t workers, uint64_t seed) {
  return data::DataLoader(
      Noisy(), {.batch_size = 8, .shuffle = true, .num_workers = workers, .seed = seed},
      [](const Ints& samples) { return tensor(samples) + 100'000 * randint(9, {}); });
}

auto repeating_loader(int64_t workers, uint64_t seed) {
  return data::DataLoader(Noisy(), {.batch_size = 8,
                                    .sampler = data::RandomSampler{.replacement = true},
                                    .num_workers = workers,
                                    .seed = seed});
}

auto stream_loader(int64_t workers, uint64_t seed) {
  return data::DataLoader(
      data::shuffle_buffer(data::map(counting_to(23), [](int64_t i) { return Noisy()[i]; }), 5),
      {.batch_size = 8, .num_workers = workers, .seed = seed});
}

struct OwnError {
  int64_t sample;
};

int64_t throw_at_five(int64_t sample) { return sample == 5 ? throw OwnError{sample} : sample; }

}  // namespace

TEST_CASE("batches are the same for any number of workers, and after a resume") {
  const auto check = [](const auto& make) {
    const std::vector<Ints> unbroken = two_epochs(make(0, 1));
    REQUIRE(unbroken.size() == 6);
    CHECK(unbroken[0] != unbroken[3]);
    for (const int64_t workers : {0, 1, 2, 5}) {
      CHECK(two_epochs(make(workers, 1)) == unbroken);
      auto first = make(workers, 1);
      auto next = unbroken.begin();
      while (first.epoch() < 2) {
        for ([[maybe_unused]] const Tensor& batch : first) {
          auto second = make(2, 99);
          second.load_state_dict(first.state_dict());
          CHECK(two_epochs(second) == std::vector(++next, unbroken.end()));
        }
      }
    }
  };
  check(noisy_loader);
  check(repeating_loader);
  check(stream_loader);
  CHECK_REFUSED(
      "saved with 23",
      data::DataLoader(Ints(3), {8, true}).load_state_dict(noisy_loader(0, 1).state_dict()));
}

TEST_CASE("a sample that comes again draws anew, in whichever batch and shard") {
  const auto drawn = [](int64_t batch_size, data::Shard shard) {
    Ints all;
    for (const Tensor& batch :
         data::DataLoader(Noisy(), {.batch_size = batch_size,
                                    .sampler = [](int64_t) { return Ints(6, 0); },
                                    .seed = 1,
                                    .shard = shard})) {
      for (const int64_t value : ints(batch)) all.push_back(value);
    }
    return all;
  };
  const Ints six = drawn(6, {});
  CHECK(std::set(six.begin(), six.end()).size() == 6);
  CHECK(drawn(1, {}) == six);
  CHECK(drawn(2, {1, 2}) == Ints{six[1], six[3], six[5]});
  // Stored runs rely on the stream of a sample's first coming.
  CHECK(six[0] == Generator(1).fork(0).fork(1).fork(0).below(1000));
}

TEST_CASE("with lengths, shards get as many samples as without, and about equal tokens") {
  Tensors samples;
  for (const int64_t length : {9, 1, 8, 2, 4, 2, 1}) samples.push_back(zeros({length}));
  const auto dealt = [&](data::Shard shard, const Ints& lengths) {
    const auto measure = [](const Tensors& share) { return data::lengths_of(share); };
    data::DataLoader loader(samples, {.batch_size = 7, .shard = shard, .lengths = lengths},
                            measure);
    return Ints(*loader.begin());
  };
  CHECK(dealt({0, 2}, {}) == Ints{9, 8, 4, 1});
  CHECK(dealt({0, 2}, data::lengths_of(samples)) == Ints{1, 8, 4, 1});
  CHECK(dealt({1, 2}, data::lengths_of(samples)) == Ints{9, 2, 2});
  CHECK(dealt({8, 9}, data::lengths_of(samples)).empty());
  CHECK_REFUSED("2 lengths for 7 samples", dealt({0, 2}, {1, 2}));
  CHECK_REFUSED("negative", dealt({0, 2}, Ints(7, -1)));
}

TEST_CASE("a worker's exception reaches the loop at its batch, with its own type") {
  const auto check = [](auto loader) {
    int64_t batches = 0;
    const auto loop = [&] {
      for ([[maybe_unused]] const Tensor& batch : loader) ++batches;
    };
    CHECK_THROWS_AS(loop(), OwnError);
    CHECK_THROWS_AS(loop(), OwnError);
    CHECK(batches == 4);
  };
  for (const int64_t workers : {0, 3}) {
    check(data::DataLoader(data::map(ints(arange(20)), throw_at_five),
                           {.batch_size = 2, .num_workers = workers}));
    check(data::DataLoader(data::map(counting_to(20), throw_at_five),
                           {.batch_size = 2, .num_workers = workers}));
  }
}

TEST_CASE("workers run a bounded way ahead, and stop when the loop is left") {
  std::atomic<int64_t> loaded = 0;
  data::DataLoader loader(data::map(Ints(1000), [&](int64_t) { return ++loaded; }),
                          {.num_workers = 2, .prefetch_factor = 3});
  {
    const auto loop = loader.begin();
    while (loaded < 7) std::this_thread::yield();
    for (int i = 0; i < 1000; ++i) std::this_thread::yield();
  }
  CHECK(loaded == 7);
  CHECK(std::ranges::distance(loader.begin(), loader.end()) == 1000);
  CHECK(loader.epoch() == 1);
}

TEST_CASE("a stream of lines is read again each epoch, and a shuffle buffer loses none") {
  const TemporaryFolder folder;
  data::DataLoader loader(
      data::shuffle_buffer(data::stream_lines(folder.write("lines", "a\nb\r\nc\nd\ne")), 3),
      {.batch_size = 9});
  for (int epoch = 0; epoch < 2; ++epoch) {
    std::vector<std::string> lines = *loader.begin();
    std::sort(lines.begin(), lines.end());
    CHECK(lines == std::vector<std::string>{"a", "b", "c", "d", "e"});
  }
  CHECK(two_epochs(data::DataLoader(counting_to(5),
                                    {.batch_size = 4, .drop_last = true, .shard = {1, 2}})) ==
        std::vector<Ints>{{1, 3}, {1, 3}});
  CHECK_REFUSED("shuffle_buffer", data::DataLoader(counting_to(5), {.shuffle = true}));
}
