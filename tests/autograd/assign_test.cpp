// Compound assignment, writes in place, and warnings.
#include "support.hpp"

namespace {

double under_no_grad(const std::function<Tensor()>& f) {
  const NoGrad guard;
  return f().item();
}

}  // namespace

TEST_CASE("a forward pass with compound assignment gives one result in both modes") {
  const Tensor w = tensor(2.0).requires_grad_();
  const Tensor recorded = w * 1;
  const nn::Linear layer(2, 2);
  const std::vector<std::function<Tensor()>> passes{
      [&] {
        const Tensor in = 1 * w;
        Tensor h = in;
        h += h * w;
        return h + in;
      },
      [&] {
        const Tensor y = layer(ones({2}));
        Tensor part = y[0];
        part *= 3;
        return part + sum(y);
      },
      [&] {
        Tensor h = recorded;
        h /= 4;
        return h + recorded;
      },
      [&] {
        Tensor h = expand(layer.bias, {3, 2});
        Tensor wider = layer.bias;
        return sum((h += layer(ones({3, 2}))) * (wider *= ones({3, 1})));
      },
      [&] {
        Tensor total = zeros({2});
        total += layer(ones({2}));
        const Tensor before = total;
        total -= 1;
        return sum(total * before);
      }};
  CHECK(passes[0]().item() == 8);
  for (const auto& pass : passes)
    CHECK(warnings_of([&] { CHECK(under_no_grad(pass) == pass().item()); }) == "");
}

TEST_CASE("updates are written through any handle, without a warning") {
  const Tensor w = tensor({1.0, 2.0}).requires_grad_();
  sum(w).backward();
  const auto made_earlier = [&] {
    const NoGrad guard;
    return w * 1;
  };
  CHECK(warnings_of([&] {
          const Tensor earlier = made_earlier();
          const NoGrad guard;
          const Tensors averages{earlier, w.clone(), w.to(f64), w.detach().clone()};
          Tensor handle = w;
          handle -= 0.5 * w.grad();
          CHECK_CLOSE(w, tensor({0.5, 1.5}));
          for (Tensor average : averages) {
            average *= 0.5;
            average += 0.5 * w;
          }
          for (const Tensor& average : averages) CHECK_CLOSE(average, tensor({0.75, 1.75}));
          Tensor row = w[1];
          row += 1;
          CHECK_CLOSE(w, tensor({0.5, 2.5}));
        }) == "");
}

TEST_CASE("a write that may be part of a forward pass warns, and names both spellings") {
  const Tensor h0 = tensor(1.0).requires_grad_();
  const auto shift = [&] {
    Tensor h = h0;
    return h += 5;
  };
  const std::string warning = warnings_of([&] {
    CHECK(under_no_grad(shift) == 6);
    CHECK(under_no_grad(shift) == 11);
  });
  CHECK(std::count(warning.begin(), warning.end(), '\n') == 1);
  CHECK(warning.find("a = a + b for a new tensor, or a.add_(b)") != std::string::npos);

  const nn::Linear layer(2, 2);
  CHECK_WARNS("add_", under_no_grad([&, input = ones({2})] {
                Tensor h = input;
                return sum(h += layer(h));
              }));
  CHECK_WARNS("sub_", under_no_grad([&, input = ones({2, 2})] {
                Tensor h = input;
                return sum(h -= matmul(h, layer.weight));
              }));
  const auto scale = [&] {
    Tensor h = h0;
    return h *= 2;
  };
  scale();
  CHECK_WARNS("mul_", under_no_grad(scale));
}

TEST_CASE("add_ and its kin always write, or refuse") {
  const Tensor w = tensor({1.0, 2.0}).requires_grad_();
  CHECK_REFUSED("NoGrad", w.add_(1));
  CHECK_REFUSED("would drop", zeros({2}).mul_(w));
  CHECK_REFUSED("put on the tape", (w * 2).sub_(1));
  CHECK_REFUSED("does not fit", tensor({1, 2}).div_(2));
  const NoGrad guard;
  const Tensor y = w * 2;
  y[1].add_(2).mul_(3).sub_(2).div_(4);
  CHECK_CLOSE(y, tensor({2, 4}));
}

TEST_CASE("a handler hears of each cause once, and may throw") {
  CHECK(warnings_of([] {
          for (const char* cause : {"a", "b", "a"}) warn_once(cause);
        }) == "a\nb\n");
  const WarningHandler before = set_warning_handler([](const std::string& m) { fail("{}", m); });
  CHECK_REFUSED("a", warn_once("a"));
  CHECK_REFUSED("a", warn_once("a"));
  set_warning_handler(before);
}
