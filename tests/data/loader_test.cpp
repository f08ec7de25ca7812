#include <algorithm>
#include <spool/data.hpp>

#include "support.hpp"

namespace {

template <class Loader>
std::vector<Ints> epoch(Loader& loader) {
  std::vector<Ints> batches;
  for (const Tensor& batch : loader) batches.push_back(ints(batch));
  return batches;
}

}  // namespace

static_assert(std::ranges::input_range<data::DataLoader<Ints&>>);

TEST_CASE("a loader gives each sample once an epoch, in an order that its seed decides") {
  const Ints numbers = ints(arange(7));
  data::DataLoader in_order(numbers, {.batch_size = 3});
  CHECK(epoch(in_order) == std::vector<Ints>{{0, 1, 2}, {3, 4, 5}, {6}});
  CHECK(data::DataLoader(numbers, {.batch_size = 3, .drop_last = true}).size() == 2);

  data::DataLoader owner(ints(arange(7)), {.batch_size = 7, .shuffle = true, .seed = 1});
  data::DataLoader borrower(numbers, {.batch_size = 7, .shuffle = true, .seed = 1});
  const auto first = epoch(owner);
  CHECK(std::is_permutation(numbers.begin(), numbers.end(), first[0].begin()));
  CHECK(epoch(borrower) == first);
  CHECK(epoch(owner) != first);
  CHECK_REFUSED("batch_size", data::DataLoader(numbers, {.batch_size = 0}));
}

TEST_CASE("collates work through pairs and tuples") {
  const std::vector<std::tuple<Tensor, std::pair<int, std::string>, std::vector<float>>> samples{
      {tensor({1, 2, 3}), {7, "a"}, {0.5F}}, {tensor({4}), {8, "b"}, {1.5F, 2.5F}}};
  const auto [ids, extras, reals] =
      data::PadCollate({.batch_first = true, .padding_value = 9})(samples);
  CHECK(ints(ids.data()) == Ints{1, 2, 3, 4, 9, 9});
  CHECK(ints(extras.first) == Ints{7, 8});
  CHECK(extras.second == std::vector<std::string>{"a", "b"});
  CHECK(reals.lengths() == Ints{1, 2});
  CHECK(ints(std::get<0>(data::PackCollate{}(samples)).data()) == Ints{1, 4, 2, 3});
  CHECK_REFUSED("PadCollate", data::StackCollate{}(samples));
}

TEST_CASE("each field can have its own collate, and any callable is one") {
  const std::vector<std::tuple<Tensor, Tensor, Tensor>> samples{
      {tensor({1, 2}), tensor({3, 4}), ones({3})}, {tensor({5}), tensor({6}), ones({3})}};
  data::DataLoader loader(
      samples, {.batch_size = 2},
      data::FieldCollate{data::PadCollate{}, data::PadCollate({.padding_value = -100}),
                         data::StackCollate{}});
  const auto [tokens, labels, features] = *loader.begin();
  CHECK(ints(tokens.data()) == Ints{1, 5, 2, 0});
  CHECK(ints(labels.data()) == Ints{3, 6, 4, -100});
  CHECK(features.shape() == Dims{2, 3});
  data::DataLoader counter(samples, {.batch_size = 5},
                           [](const auto& batch) { return batch.size(); });
  CHECK(*counter.begin() == 2);
}

TEST_CASE("random_split deals out every sample once") {
  const auto [train, test] = data::random_split(ints(arange(11)), {0.5, 0.5});
  CHECK(train.size() == 6);
  Ints all = train.indices();
  for (size_t i = 0; i < test.size(); ++i) all.push_back(test[i]);
  CHECK(!std::is_sorted(all.begin(), all.end()));
  std::sort(all.begin(), all.end());
  CHECK(all == ints(arange(11)));
  CHECK(data::random_split(all, {3, 8}, Generator(1))[0].indices() ==
        data::random_split(all, Ints{3, 8}, Generator(1))[0].indices());
  CHECK_REFUSED("add up to 11", data::random_split(all, {3, 3}));
  CHECK_REFUSED("out of range", data::Subset(all, {11}));
}

TEST_CASE("a token budget limits rows times the longest row") {
  const Ints lengths{2, 9, 2, 9};
  data::DataLoader loader(lengths, {.batch_sampler = data::TokenBudgetBatchSampler(lengths, 18)});
  auto batches = epoch(loader);
  std::sort(batches.begin(), batches.end());
  CHECK(batches == std::vector<Ints>{{2, 2}, {9, 9}});
  CHECK_REFUSED("sample 1 has length 9", data::TokenBudgetBatchSampler(lengths, 8));
  CHECK_REFUSED("4 lengths for a dataset of 5", data::TokenBudgetBatchSampler(lengths, 9)(5));
}

TEST_CASE("bucketing gives each sample once, with little padding, in a new order each epoch") {
  const GeneratorScope scope{Generator(1)};
  const Tensor lengths = randint(100, {1001});
  for (const data::BatchSampler& sampler :
       {data::BatchSampler(data::BucketBatchSampler(ints(lengths), 10)),
        data::BatchSampler(data::TokenBudgetBatchSampler(ints(lengths), 500))}) {
    data::DataLoader loader(ints(arange(1001)), {.batch_sampler = sampler});
    Tensors batches;
    double cells = 0;
    for (const Tensor& batch : loader)
      cells += (max(index_select(lengths, 0, batches.emplace_back(batch))) * batch.numel()).item();
    CHECK(equal(sort(cat(batches)).values, arange(1001)));
    CHECK(cells < 1.05 * sum(lengths).item());
    CHECK(loader.size() == std::ssize(batches));
    CHECK(epoch(loader)[0] != ints(batches[0]));
  }
}

TEST_CASE("samplers decide the order") {
  const Ints numbers{0, 1, 2};
  data::DataLoader weighted(
      numbers,
      {.batch_size = 4000, .sampler = data::WeightedRandomSampler({3, 0, 1}, 4000), .seed = 1});
  CHECK_CLOSE(mean(one_hot(*weighted.begin()).to(f64), 0), tensor({0.75, 0.0, 0.25}), 0.03);
  data::DataLoader twice(numbers,
                         {.batch_size = 6, .sampler = data::RandomSampler{.num_samples = 6}});
  CHECK(ints(sort(*twice.begin()).values) == Ints{0, 0, 1, 1, 2, 2});
  data::DataLoader own(numbers,
                       {.batch_size = 2, .sampler = [](int64_t size) { return Ints{size}; }});
  CHECK_REFUSED("index 3 is out of range", own.begin());
  CHECK_REFUSED("leave out shuffle",
                data::DataLoader(numbers, {.shuffle = true, .sampler = data::SequentialSampler()}));
}

TEST_CASE("a stratified split keeps the mix of labels") {
  const Ints labels = ints(arange(50) >= 40);
  const auto [train, test] = data::stratified_split(labels, labels, {0.8, 0.2});
  CHECK(train.size() == 40);
  const Ints rare = ints(expand(arange(100), {9, 100}));
  CHECK(data::stratified_split(rare, rare, {0.9, 0.1})[1].size() == 90);
  CHECK(ints(*data::DataLoader(test, {.batch_size = 50}).begin()) ==
        Ints{0, 0, 0, 0, 0, 0, 0, 0, 1, 1});
}

TEST_CASE("an epoch that is left early counts at once") {
  data::DataLoader loader(Ints{1, 2, 3});
  int64_t loops = 0;
  for (; loader.epoch() < 3; ++loops) {
    for ([[maybe_unused]] const Tensor& batch : loader) {
      CHECK_EQ(loader.epoch(), loops);
      break;
    }
  }
  CHECK_EQ(loops, 3);
}

TEST_CASE("after end_epoch, a run and its resumed twin go on alike") {
  const auto make = [] {
    return data::DataLoader(ints(arange(6)), {.batch_size = 2, .shuffle = true, .seed = 1});
  };
  auto unbroken = make();
  epoch(unbroken);
  const std::vector<Ints> second = epoch(unbroken);

  auto run = make();
  const auto running = run.begin();
  auto resumed = make();
  resumed.load_state_dict(run.state_dict());
  CHECK(epoch(resumed).size() == 2);
  resumed.load_state_dict(run.state_dict());
  resumed.end_epoch();
  CHECK(epoch(resumed) == second);

  run.end_epoch();
  run.end_epoch();
  resumed.load_state_dict(run.state_dict());
  CHECK(epoch(resumed) == second);
  CHECK(epoch(run) == second);

  int64_t steps = 0;
  for ([[maybe_unused]] const Tensor& batch : run) {
    ++steps;
    run.end_epoch();
  }
  CHECK(steps == 1);
  CHECK(run.epoch() == 3);
}

TEST_CASE("size does not plan a running epoch again") {
  int64_t plans = 0;
  int64_t count = 5;
  const auto sampler = [&](int64_t /*size*/) {
    ++plans;
    return Ints(count);
  };
  data::DataLoader loader(Ints(1), {.batch_size = 2, .sampler = sampler});
  for ([[maybe_unused]] const Tensor& batch : loader) CHECK(loader.size() == 3);
  CHECK(plans == 1);
  count = 8;
  CHECK(loader.size() == 4);

  struct Vast {
    size_t size() const { return (size_t{1} << 50) + 1; }
    int64_t operator[](size_t /*index*/) const { return 0; }
  };
  CHECK(data::DataLoader(Vast(), {.batch_size = 2, .shuffle = true}).size() ==
        (int64_t{1} << 49) + 1);
}
