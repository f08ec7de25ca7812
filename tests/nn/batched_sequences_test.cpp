// Random programs on samples of different lengths, with ops that work along the length.
#include "nn/random_program.hpp"

namespace {

class SequenceProgram {
 public:
  static constexpr int64_t width = 4;

  explicit SequenceProgram(unsigned seed) : rows_(3 * seed + 1, f64) {
    parameters = rows_.parameters;
    for (nn::Module* layer : std::initializer_list<nn::Module*>{
             &lstm_, &gru_, &attention_, &convolution_, &depthwise_, &crf_, &min_gru_}) {
      for (const Tensor& parameter : fill(*layer)) parameters.push_back(parameter);
    }
    std::mt19937 random(seed);
    for (size_t& kind : kinds_) kind = random() % 25;
  }

  Tensor operator()(const Tensor& x) const {
    Tensor before = x, h = tanh(x);
    for (const size_t kind : kinds_) before = std::exchange(h, tanh(apply(kind, h, before)));
    return h;
  }

  /// Whether it calls `multinomial`, which refuses NaN.
  bool draws() const { return rows_.has(55); }

  Tensors parameters;

 private:
  Tensor apply(size_t kind, const Tensor& a, const Tensor& b) const {
    const int64_t length = a.size(0);
    switch (kind) {  // those that also take a sample with no rows
      case 20: return slice(cat({ones({1, width}, f64), a}), 0, 0, length) * b;
      case 21: return b + 0.3 * sum(sin(pad(a, {0, 0, 1, 1})), 0);
      case 22:
        return where(logical_xor(a <= 0.1, a == b) | isinf(b), a, b) * isfinite(a) +
               0.1 * floor_divide(a + 0.0123, 0.7) * (a != 0.123);
      case 23: return a + 0.1 * sum(masked_select(b, b > 0.1)) + 0.01 * sum(nonzero(a > 0.1));
      default: break;
    }
    if (length == 0) return linear(a, parameters[0]) + b;
    const Tensor edges = remainder(arange(2 * length) * 3, length),
                 tags = remainder(arange(length), width);
    switch (kind) {
      case 0: return rows_(a, b);
      case 1: return index_add(b, 0, flip(edges, 0), 0.3 * index_select(a, 0, edges));
      case 2: return index_copy(a, 0, tensor({length - 1}), slice(b, 0, 0, 1));
      case 3: return a * softmax(b, 0) + mean(a, 0);
      case 4: return matmul(softmax(matmul(a, b.t()), 1), b);
      case 5: return b + matmul(softmax(matmul(a, b[0]), 0), a);
      case 6: return lstm_(a).output;
      case 7: return b * flatten(lstm_(a, {reshape(b[0], {2, 2}), reshape(a[-1], {2, 2})}).state.c);
      case 8: return gru_(a).output + gru_(b).state;
      case 9: return attention_(a, a, a, {.is_causal = true});
      case 10: return attention_(a, cat({a, b}), cat({b, a}));
      case 11: return convolution_(a) + depthwise_(b);
      case 12: return a + nn::cross_entropy(b, tags) + 0.1 * crf_(a, tags);
      case 13: return min_gru_(a).output + 0.2 * cumsum(b, 0);
      case 14: return stack(unbind(flip(a, 0))) * b[-1];
      case 15: return b * matmul(exp(log_softmax(matmul(a, b[0]) * sum(b[-1]), 0)), a);
      case 16: return a * logsumexp(b, 0) + 0.1 * sum(a) + 0.1 * logsumexp(a);
      case 17: return a + matmul(sigmoid(linear(slice(b, 0, 0, 1), a)), b);
      case 18: {
        const Tensor heads = transpose(reshape(a, {length, 2, 2}), 1, 2);
        return reshape(heads, {length, width}) * unsqueeze(select(b, 1, 2), 1) +
               flatten(permute(reshape(b, {length, 2, 2}), {0, 2, 1}), 1) * slice(a, 1, 1, 2);
      }
      case 24: {
        const Tensor spread = a + arange(width), windows = unfold(repeat(b, {1, 2}), 1, 2, 2);
        return tril(sum(windows, -1)) * split(spread, {1, 3}, 1)[0] +
               stddev(spread, 1, {.keepdim = true}) * amin(3 * spread, 1, {.keepdim = true});
      }
      default: return einsum("ti,tj,sj->si", {a, 0.2 * b, a});
    }
  }

  RandomProgram rows_;
  nn::LSTM lstm_{width, width / 2, {.bidirectional = true, .recurrent_dropout = 0.2}};
  nn::GRU gru_{width, width};
  nn::MultiheadAttention attention_{width, 2, {.dropout = 0.2}};
  nn::Conv1d convolution_{width, width, 3, {.padding = 1}};
  nn::Conv1d depthwise_{width, width, 3, {.padding = 1, .groups = width}};
  nn::CRF crf_{width};
  nn::MinGRU min_gru_{width, width};
  std::array<size_t, 4> kinds_{};
};

}  // namespace

TEST_CASE("batched equals a plain loop over sequences, though one holds NaN or throws") {
  unsigned seed = 0;
  const auto property = [&](const Ints& lengths) {
    const SequenceProgram program(++seed);
    Tensors samples;
    for (const int64_t length : lengths)
      samples.push_back(leaf({length, program.width}, std::ssize(samples)));
    Tensors inputs = program.parameters;
    inputs.insert(inputs.end(), samples.begin(), samples.end());
    // The loss leaves this one out.
    const size_t spoilt = seed % (samples.size() + 1);
    samples.insert(samples.begin() + static_cast<ptrdiff_t>(spoilt),
                   full({3, program.width}, program.draws() ? 0.5 : test::nan, f64));

    const auto f = [&](const Tensor& x) {
      try {
        return seed % 3 == 0 && x.size(0) == 2 ? linear(program(x), ones({1, 1}, f64)) : program(x);
      } catch (const Error&) {
        return x * 2;
      }
    };
    Tensor held;
    const auto results = [&](bool together) {
      return everything_from(
          [&] {
            Tensors y;
            for (size_t i = 0; i < samples.size() && !together; ++i) y.push_back(f(samples[i]));
            if (together) y = batched(samples, f);
            held = std::exchange(y[spoilt], inputs[0] * 1);
            return y;
          },
          inputs);
    };
    const std::string failure = difference(results(true), results(false));
    return failure.empty() ? failure : fmt::format("program {}: {}", seed, failure);
  };
  CHECK_EQ(counterexample(property, 120), "");
}

TEST_CASE("attention to a sample's own memory takes as many entries for many samples as for few") {
  const Tensor weight = leaf({4, 4}, 0);
  const auto attend = [&](const Tensor& memory) {
    Tensor h = ones({4}, f64);
    for (int step = 0; step < 3; ++step)
      h = matmul(softmax(matmul(memory, tanh(linear(h, weight))) / 2, 0), memory);
    return h;
  };
  const auto entries = [&](int64_t samples) {
    Tensors memories;
    for (int64_t length = 2; length < 2 + samples; ++length)
      memories.push_back(leaf({length, 4}, length));
    return stack(batched(memories, attend)).tape().size();
  };
  CHECK_EQ(entries(5), entries(20));
}
