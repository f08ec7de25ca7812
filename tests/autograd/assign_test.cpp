// Compound assignment, writes in place, and warnings.
#include "support.hpp"

namespace {

/// Runs `f` while recording, and again under NoGrad.
void in_both_modes(const std::function<void()>& f) {
  for (const bool recording : {true, false}) {
    CAPTURE(recording);
    const GradMode mode(recording);
    f();
  }
}

using Function = std::function<Tensor(const Tensor&)>;

}  // namespace

TEST_CASE("compound assignment writes through a view") {
  const Tensor w = eye(3).requires_grad_();
  const NoGrad guard;
  const Tensor logits = matmul(tensor({1.0, 3.0, 2.0}), w);
  Tensor banned = logits[1];
  banned -= 100;
  CHECK_CLOSE(logits, tensor({1, -97, 2}));
  for (Tensor& all : Tensors{slice(logits, 0, 0), reshape(logits, {3}), logits.detach()}) all *= 2;
  CHECK_CLOSE(logits, 8 * tensor({1, -97, 2}));
  CHECK(banned.item() == -776);
}

TEST_CASE("compound assignment refuses a tensor that another variable holds") {
  const nn::Linear layer(2, 2);
  const Tensor h0 = zeros({2});
  in_both_modes([&] {
    Tensor h = h0;
    CHECK_REFUSED("a = a + b to leave the other alone, or a.add_(b)", h += layer(ones({2})));
    const TensorDict sums{{"w", layer.weight + layer.weight}};
    for (auto [name, total] : sums) {
      Tensor& copy = total;
      CHECK_REFUSED("div_", copy /= 2);
    }
  });
  CHECK_CLOSE(h0, zeros({2}));
}

TEST_CASE("a write that needs a gradient is recorded, or refused") {
  const nn::Linear layer(2, 2);
  sum(layer(ones({2}))).backward();
  for (Tensor& p : layer.parameters()) CHECK_REFUSED("NoGrad", p -= 0.1 * p.grad());
  const Tensor out = zeros({2, 2});
  Tensor row = out[0];
  CHECK_REFUSED("push_back and stack", row += layer(ones({2})));
  Tensor base = layer(out);
  const Tensor part = base[0];
  CHECK_REFUSED("cannot record", base *= 2);
  Tensor gradient = layer.weight.grad();
  CHECK_REFUSED("cannot record", gradient += 0.5 * layer.weight);
  gradient *= 3;
  CHECK_CLOSE(layer.weight.grad(), full({2, 2}, 3.0));

  in_both_modes([&] {
    Tensor total = zeros({});
    CHECK_REFUSED("does not broadcast", total += layer(ones({2})));
    Tensor count = tensor(0);
    CHECK_REFUSED("does not fit", count += sum(layer.bias));
    total += sum(layer.bias).to(f64);
    CHECK(total.dtype() == f32);
  });
}

TEST_CASE("a residual update works whatever the layer saved, in every mode") {
  nn::Sequential block{nn::Linear(4, 4), nn::Tanh(), nn::LayerNorm(4), nn::Dropout(0.0)};
  const nn::LSTM lstm(4, 4);
  const nn::TransformerEncoderLayer encoder(4, 2, {.dim_feedforward = 8, .dropout = 0});
  const nn::Conv1d conv(4, 4, 3, {.padding = nn::Padding::Same});
  const nn::GRUCell cell(4, 4);
  const std::vector<Function> layers{
      [&](const Tensor& h) { return block(h); },
      [&](const Tensor& h) { return lstm(h).output; },
      [&](const Tensor& h) { return encoder(h); },
      [&](const Tensor& h) { return conv(h); },
      [&](const Tensor& h) { return cell(h, h); },
      [&](const Tensor& h) { return slice(cat({h, h}), 0, 0, 3); },
      [&](const Tensor& h) { return h[0] * softmax(h.t(), 0).t(); },
      [&](const Tensor& h) { return checkpoint([&](const Tensor& x) { return block(x); }, h); }};
  const Tensor x = leaf({3, 4}, 0, f32);
  for (const Function& layer : layers) {
    const auto run = [&](bool compound) {
      Tensor h = layer(x);
      Tensor total = zeros({});
      for (int i = 0; i < 2; ++i) {
        compound ? h += layer(h) : h = h + layer(h);
        compound ? total += sum(h * h) : total = total + sum(h * h);
      }
      return total;
    };
    const Tensor expected = values_and_gradients({run(false)}, {x});
    CHECK_CLOSE(values_and_gradients({run(true)}, {x}), expected);
    CHECK_CLOSE(values_and_gradients(batched(std::vector{true}, run), {x}), expected);
    const NoGrad guard;
    CHECK_CLOSE(run(true), run(false));
  }
}

TEST_CASE("a residual update may name its tensor several times, and keeps retain_grad") {
  const nn::MultiheadAttention attention(4, 2);
  const Tensor x = leaf({3, 4}, 0, f32);
  Tensor h = x * 1;
  h.retain_grad();
  h += attention(h, h, h);
  h *= cat({h, h})[0];
  const Tensor once = x + attention(x);
  CHECK_CLOSE(h, once * once[0]);
  sum(h).backward();
  CHECK_CLOSE(h.grad(), ones({3, 4}));
}

TEST_CASE("compound assignment does not stop batched") {
  const nn::Linear layer(2, 2);
  in_both_modes([&] {
    const Profiler profiler;
    const Tensors results = batched(std::vector{1.0, 2.0, 3.0}, [&](double start) {
      Tensor h = full({2}, start) * layer.bias;
      for (int i = 0; i < 3; ++i) h += layer(stack({h, h}))[0];
      return h;
    });
    CHECK(profiler.fusions().size() <= 1);
    if (is_grad_enabled()) CHECK(profiler.fusions().at(0).joined_products == 3);
  });
}

TEST_CASE("updates under NoGrad reach a module through any handle") {
  nn::BatchNorm1d norm(2);
  norm.bias.requires_grad_(false);
  const TensorDict average = clone(norm.state_dict());
  const NoGrad guard;
  for (Tensor p : norm.parameters()) p -= 0.5;
  for (auto [name, buffer] : norm.named_buffers()) buffer += 2;
  for (auto [name, tensor] : norm.state_dict()) tensor *= 2;
  CHECK_CLOSE(norm.weight, ones({2}));
  CHECK_CLOSE(norm.bias, -ones({2}));
  CHECK_CLOSE(norm.running_var, full({2}, 6.0));

  TensorDict running = clone(average);
  for (auto& [name, tensor] : running) tensor += norm.state_dict().at(name);
  CHECK_CLOSE(running.at("running_var"), full({2}, 7.0));
}

TEST_CASE("only a view shares memory with its input, whatever the mode, arguments or lengths") {
  nn::Dropout drop;
  drop.eval();
  const auto packed = [](const Tensor& x) { return nn::PackedSequence(x, {x.size(0)}); };
  const auto columns = [](const Tensor& x) { return nn::PaddedBatch(x, {1, 1}); };
  const std::vector<Function> functions{
      [&](const Tensor& x) { return drop(x); },
      [](const Tensor& x) { return dropout(x, 0); },
      [](const Tensor& x) { return cat({x}); },
      [](const Tensor& x) { return stack({x}); },
      [](const Tensor& x) { return sum(x, 0); },
      [](const Tensor& x) { return mean(x, 0); },
      [](const Tensor& x) { return amax(x, 0); },
      [](const Tensor& x) { return max(x, 0).values; },
      [](const Tensor& x) { return prod(x, 0); },
      [](const Tensor& x) { return logsumexp(x, 0); },
      [](const Tensor& x) { return cumsum(x, 0); },
      [](const Tensor& x) { return sort(x, 0).values; },
      [](const Tensor& x) { return pad(x, {0, 0}); },
      [](const Tensor& x) { return pad(x, {0, -1}); },
      [](const Tensor& x) { return flip(x, 0); },
      [](const Tensor& x) { return roll(x, 0, 0); },
      [](const Tensor& x) { return repeat(x, {1, 1}); },
      [](const Tensor& x) { return repeat_interleave(x, 1, 0); },
      [](const Tensor& x) { return unfold(x, 1, 2, 1); },
      [](const Tensor& x) { return pow(x, 1); },
      [](const Tensor& x) { return triu(x); },
      [](const Tensor& x) { return abs(x.to(DType::Int64)); },
      [](const Tensor& x) { return masked_fill(x, x > 5, 0); },
      [](const Tensor& x) { return einsum("ij->j", {x}); },
      [](const Tensor& x) { return nn::pack_sequence({x}).data(); },
      [](const Tensor& x) { return nn::pad_sequence({x}).data(); },
      [](const Tensor& x) { return nn::select(unsqueeze(x, 0), {0}); },
      [](const Tensor& x) { return nn::first_step(x); },
      [](const Tensor& x) { return nn::last_step(x); },
      [](const Tensor& x) { return nn::sum_pool(x); },
      [](const Tensor& x) { return nn::max_pool(x); },
      [](const Tensor& x) { return nn::reverse(x); },
      [](const Tensor& x) { return nn::MaxPool1d(1)(x); },
      [&](const Tensor& x) { return nn::last_step(packed(x)); },
      [&](const Tensor& x) { return nn::unpack_sequence(packed(x))[0]; },
      [&](const Tensor& x) { return nn::pad_packed_sequence(packed(x)).data(); },
      [&](const Tensor& x) { return nn::pack_padded_sequence(columns(x)).data(); }};
  for (size_t i = 0; i < functions.size(); ++i) {
    CAPTURE(i);
    in_both_modes([&] {
      const Tensor x = ones({1, 2});
      Tensor y = functions[i](x);
      CHECK_NOTHROW(y += 1);
      CHECK_CLOSE(x, ones({1, 2}));
    });
  }
}

TEST_CASE("a recurrent layer's output and state are apart") {
  const nn::LSTM lstm(2, 2);
  const nn::MinGRU gru(2, 2);
  in_both_modes([&] {
    const auto check = [](Tensor& output, const Tensor& state) {
      const Tensor before = state.clone();
      CHECK_NOTHROW(output += 1);
      CHECK_CLOSE(state, before);
    };
    auto first = lstm(ones({1, 2}));
    check(first.output, first.state.h);
    auto second = gru(ones({1, 2}));
    check(second.output, second.state);
  });
}

TEST_CASE("ops inside a write's callback see the elements as they then are") {
  const Tensor w = ones({64, 64});
  const Tensor x = ones({1, 64});
  w.write<float>([&](std::span<float> values) {
    for (int i = 0; i < 3; ++i) {
      std::ranges::fill(values, static_cast<float>(i));
      CHECK(linear(x, w)[0][0].item() == 64 * i);
    }
  });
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
