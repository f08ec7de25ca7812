#include "support.hpp"

TEST_CASE("packing sorts stably and counts the shrinking batch") {
  CHECK(nn::pack_rows(arange(21), {3, 3, 4, 5, 6}).batch_sizes() == Ints{5, 5, 5, 3, 2, 1});
  CHECK(nn::pack_rows(arange(21), {3, 3, 4, 5, 6}).sorted_indices() == Ints{4, 3, 2, 0, 1});
  const auto packed = nn::pack_sequence({tensor({1}), tensor({2, 3, 4}), tensor({5, 6})});
  CHECK(ints(packed.data()) == Ints{2, 5, 1, 3, 6, 4});
  CHECK(packed.sorted_indices() == Ints{1, 2, 0});
  CHECK(packed.unsorted_indices() == Ints{2, 0, 1});
  CHECK(packed.lengths() == Ints{1, 3, 2});
  CHECK(fmt::format("{}", packed) ==
        "PackedSequence of 3 sequences, data Int64 [6]\n"
        "  sequence        | 1 2 0\n"
        "  step 0, batch 3 | 2 5 1\n"
        "  step 1, batch 2 | 3 6\n"
        "  step 2, batch 1 | 4");
}

TEST_CASE("lengths must fit, and may be 0") {
  const Tensor x = tensor({{1, 2}, {3, 4}});
  CHECK(ints(nn::pack_padded_sequence(x, {2, 0}, {.batch_first = true}).data()) == Ints{1, 2});
  CHECK_REFUSED("row 0 has length 3, but shape [2, 2]",
                nn::pack_padded_sequence(x, {3, 1}, {.batch_first = true}));
  CHECK_REFUSED("1 lengths for the 2 rows",
                nn::pack_padded_sequence(x, {2}, {.batch_first = true}));
  CHECK_REFUSED("row 1 has length -1", nn::PaddedBatch(x, {1, -1}));
  CHECK_REFUSED("enforce_sorted", nn::pack_padded_sequence(x, {1, 2}, {.enforce_sorted = true}));
  CHECK_REFUSED("add up to 3", nn::PackedSequence(arange(4), {1, 2}));
  CHECK_REFUSED("sequence 1 is Float32 [1]", nn::pad_sequence({tensor({1}), tensor({1.0})}));
  CHECK_REFUSED("at least one", nn::pack_sequence({}));
}

TEST_CASE("left padding loses nothing") {
  const auto batch =
      nn::pad_sequence({tensor({1, 2, 3}), tensor({4})},
                       {.batch_first = true, .padding_value = -1, .padding_side = nn::Side::Left});
  const auto [data, lengths] = batch;
  CHECK(ints(data) == Ints{1, 2, 3, -1, -1, 4});
  CHECK(lengths == Ints{3, 1});
  CHECK(equal(batch.mask(), tensor({{true, true, true}, {false, false, true}})));
  CHECK(ints(nn::pack_padded_sequence(batch).data()) == Ints{1, 4, 2, 3});
  CHECK(ints(batch.map([](const Tensor& x) { return x + 1; }).data()) == Ints{2, 3, 4, 0, 0, 5});
}

TEST_CASE("padding again gives the longest length, or total_length") {
  const auto packed =
      nn::pack_padded_sequence(tensor({{1, 2, 0, 0}, {3, 0, 0, 0}}), {2, 1}, {.batch_first = true});
  CHECK(nn::pad_packed_sequence(packed, {.batch_first = true}).data().shape() == Dims{2, 2});
  CHECK(nn::pad_packed_sequence(packed, {.batch_first = true, .total_length = 4}).data().shape() ==
        Dims{2, 4});
  CHECK_REFUSED("total_length 1", nn::pad_packed_sequence(packed, {.total_length = 1}));
}

TEST_CASE("a temporary batch's accessors do not dangle") {
  int64_t total = 0;
  for (const int64_t n : nn::pad_sequence({arange(2), arange(3)}).lengths()) total += n;
  for (const int64_t n : nn::pack_sequence({arange(2), arange(3)}).batch_sizes()) total += n;
  CHECK(total == 10);
}

TEST_CASE("every way through padding and packing is the identity, in values and gradients") {
  for (const bool batch_first : {false, true}) {
    for (const nn::Side side : {nn::Side::Left, nn::Side::Right}) {
      CHECK_EQ(counterexample([&](const Ints& lengths) {
                 Tensors xs;
                 for (const int64_t n : lengths) xs.push_back(leaf({n, 2}, std::ssize(xs)));
                 const auto padded = nn::pad_sequence(xs, {batch_first, test::nan, side});
                 const auto repadded = nn::pad_packed_sequence(nn::pack_padded_sequence(padded),
                                                               {!batch_first, inf, 9, side});
                 const Tensors back =
                     nn::unpack_sequence(nn::pack_sequence(nn::unpad_sequence(repadded)));
                 return difference(values_and_gradients(back, xs), values_and_gradients(xs, xs), 0);
               }),
               "");
    }
  }
}
