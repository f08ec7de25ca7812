#include "support.hpp"

TEST_CASE("literals and vectors decide the dtype") {
  CHECK(tensor({1.0, 2.0}).dtype() == f32);
  CHECK(tensor({{1, 2}, {3, 4}}).dtype() == DType::Int64);
  CHECK(tensor({true}).dtype() == DType::Bool);
  CHECK(tensor({true}).shape() == Dims{1});
  CHECK(tensor({{1}, {2}}).shape() == Dims{2, 1});
  CHECK(tensor({{1, 2}}).shape() == Dims{1, 2});
  CHECK(tensor({{{1.5}}}).shape() == Dims{1, 1, 1});
  CHECK(tensor(2.5).dim() == 0);
  CHECK(tensor({0.1}, f64).item() == 0.1);
  CHECK(tensor(std::vector<double>{0.1}).dtype() == f64);
  CHECK(tensor(std::vector<uint8_t>{1, 2, 3, 4}, {2, 2}).dtype() == DType::Int64);
  CHECK(tensor(std::vector<bool>{true, false}).to_vector<bool>() == std::vector{true, false});
  CHECK(full({}, INT64_MAX).item<int64_t>() == INT64_MAX);
  CHECK(ints(arange(7, 1, -2)) == Ints{7, 5, 3});
  CHECK_CLOSE(arange(0, 1, 0.25), tensor({0.0, 0.25, 0.5, 0.75}));
}

TEST_CASE("elementwise ops promote as PyTorch's do") {
  const Tensor integers = tensor({1, 2});
  CHECK((integers + 1).dtype() == DType::Int64);
  CHECK((integers * 0.5).dtype() == f32);
  CHECK((integers / 2).dtype() == f32);
  CHECK((tensor({true}) + 1).dtype() == DType::Int64);
  CHECK((ones({2}) + ones({2}, f64)).dtype() == f64);
  CHECK((ones({2}) + ones({}, f64)).dtype() == f32);
  CHECK((integers + ones({}, f64)).dtype() == f64);
  CHECK((ones({}, f64) * 0.1).item() == 0.1);
}

TEST_CASE("views share storage, and writes go through them") {
  const Tensor x = reshape(arange(6), {2, 3});
  x.t()[1].fill_(9);
  CHECK(ints(x) == Ints{0, 9, 2, 3, 9, 5});
  slice(x, 1, 0, 3, 2).write([](std::span<int64_t> values) { values[3] = -1; });
  CHECK(ints(x) == Ints{0, 9, 2, 3, 9, -1});
  slice(flatten(x), 0, 1).copy_(slice(flatten(x), 0, 0, -1));
  CHECK(ints(x) == Ints{0, 0, 9, 2, 3, 9});
  CHECK(ints(flatten(x.t())) == Ints{0, 2, 0, 3, 9, 9});
  CHECK(ints(slice(reshape(arange(12), {2, 6}), 1, 1, 5).view({2, 2, 2})) ==
        Ints{1, 2, 3, 4, 7, 8, 9, 10});
}

TEST_CASE("tensors print with fmt") {
  CHECK(fmt::format("{}", tensor({{1, 20}, {3, 4}})) == "tensor([[ 1, 20],\n        [ 3,  4]])");
  CHECK(fmt::format("{}", tensor({0.5}, f64).requires_grad_()) ==
        "tensor([0.5000], dtype=Float64, requires_grad=true)");
  CHECK(fmt::format("{:.1f}", tensor(0.25 + 1.01)) == "tensor(1.3)");
  CHECK(fmt::format("{}", zeros({0, 3})) == "tensor([], shape=[0, 3])");
  CHECK(fmt::format("{}", zeros({2000}, DType::Int64)) ==
        "tensor([0, 0, 0, ..., 0, 0, 0], shape=[2000])");
}

TEST_CASE("the generator is SplitMix64") {
  Generator generator;
  generator.load_state_dict({{"state", tensor(1234567)}});
  CHECK(generator.next() == 6457827717110365317U);  // the algorithm's published test vector
  CHECK(generator.next() == 3203168211198807973U);
}

TEST_CASE("random draws follow their seed, their scope and their distribution") {
  manual_seed(3);
  const Tensor first = rand({5});
  manual_seed(3);
  {
    const GeneratorScope scope(Generator(4));
    CHECK(!equal(rand({5}), first));
  }
  CHECK(equal(rand({5}), first));
  const Tensor normal = randn({40'000});
  CHECK_CLOSE(stack({mean(normal), mean(normal * normal), mean(rand({40'000})),
                     mean(dropout_mask({40'000}, 0.3))}),
              tensor({0.0, 1.0, 0.5, 1.0}), 0.03);
  const Tensor dice = randint(1, 7, {6000});
  for (int face = 1; face <= 6; ++face) CHECK(std::abs(sum(dice == face).item() - 1000) < 120);
}

TEST_CASE("memory_in_use counts live storage once") {
  const int64_t before = memory_in_use();
  {
    const Tensor row = zeros({100, 10})[0];
    CHECK(memory_in_use() - before == 4000);
  }
  CHECK(memory_in_use() == before);
}

TEST_CASE("misuse of a tensor is a clear error") {
  const Tensor x = zeros({2, 3});
  CHECK_REFUSED("index 2 is out of range", x[2]);
  CHECK_REFUSED("dim 2 is out of range for shape [2, 3]", sum(x, 2));
  CHECK_REFUSED("named twice", sum(x, {0, -2}));
  CHECK_REFUSED("[2, 3] and [2] do not broadcast", x + zeros({2}));
  CHECK_REFUSED("do not multiply", matmul(x, x));
  CHECK_REFUSED(".to()", matmul(x, zeros({3}, f64)));
  CHECK_REFUSED("do not fit", reshape(x, {4, -1}));
  CHECK_REFUSED("use reshape", x.t().view({6}));
  CHECK_REFUSED("one element", x.item());
  CHECK_REFUSED("negative size", zeros({-1}));
  CHECK_REFUSED("too many elements", zeros({INT64_MAX, 4}));
  CHECK_REFUSED("at most 8 dims", zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}));
  CHECK_REFUSED("undefined", Tensor{} + 1);
  CHECK_REFUSED("pad_sequence", tensor({{1, 2}, {3}}));
  CHECK_REFUSED("index 3 is out of range", index_select(x, 1, tensor({3})));
  CHECK_REFUSED("must be Int64", index_select(x, 1, tensor({1.0})));
  CHECK_REFUSED("share memory", expand(x, {2, 2, 3}).fill_(1));
  CHECK_REFUSED("does not fit in an Int64", tensor({1}).fill_(test::nan));
  CHECK_REFUSED("does not take a span of Float32", x.write([](std::span<double>) {}));
  CHECK_REFUSED("only floats", tensor({1}).requires_grad_());
}

template <class T>
concept Writable = requires(T&& dims) { std::forward<T>(dims)[0] = 1; };
static_assert(Writable<Dims&> && !Writable<Dims>, "a temporary shape hands out no reference");

TEST_CASE("a number that does not fit the type asked for is refused") {
  CHECK_REFUSED("3000000000 does not fit", tensor(3e9).item<int>());
  CHECK_REFUSED("256 does not fit", tensor({1, 256}).to_vector<uint8_t>());
  CHECK(tensor({-1.5, 2.0}).to_vector<int>() == std::vector{-1, 2});
}
