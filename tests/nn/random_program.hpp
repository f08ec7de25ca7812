#pragma once

#include <random>

#include "support.hpp"

namespace spool::test {

/// A straight run of random ops, each from two earlier values of shape `[..., width]` to another.
class RandomProgram {
 public:
  enum class Reads : uint8_t { Never, Sometimes };

  RandomProgram(unsigned seed, DType dtype, Reads reads = Reads::Never)
      : width(std::array{1, 4, 18}.at(seed % 3)),
        parameters{(0.4 * wave({width, width}, 1, dtype)).requires_grad_(),
                   (0.2 * wave({2 * width, width}, 2, dtype)).requires_grad_(),
                   leaf({width}, 3, dtype), leaf({}, 4, dtype), leaf({3, width}, 5, dtype)} {
    std::mt19937 random(seed);
    for (size_t i = 0; i < 9; ++i) {
      const size_t kinds = reads == Reads::Never ? kind_count - 2 : kind_count;
      steps_.push_back({random() % kinds, i + 1 - random() % 2, random() % (i + 2)});
    }
  }

  Tensor operator()(const Tensor& x, const Tensor& h) const {
    Tensors values{x, h};
    for (const auto& [kind, a, b] : steps_) values.push_back(apply(kind, values[a], values[b]));
    return tanh(values.back() + 0.5 * values[values.size() - 3]);
  }

  bool has(size_t kind) const {
    return std::ranges::any_of(steps_, [&](const auto& step) { return step[0] == kind; });
  }

  int64_t width;
  Tensors parameters;

 private:
  static constexpr size_t kind_count = 62;

  static Tensor cube(const Tensor& x) {
    Primitive op("cube", {x});
    op.save(x);
    return op.record(x * x * x, [](const Backward& b) -> Gradients {
      return {3 * b.saved(0) * b.saved(0) * b.grad()};
    });
  }

  /// Added to `x`, it leaves no ties.
  static Tensor apart(const Tensor& x) {
    return reshape(0.37 * sin(arange(x.numel()).to(x.dtype()) + 0.5), x.shape());
  }

  Tensor apply(size_t kind, const Tensor& a, const Tensor& b) const {
    const Tensor &square = parameters[0], &tall = parameters[1], &vector = parameters[2];
    const Tensor &number = parameters[3], &memory = parameters[4];
    switch (kind) {
      case 0: return a + b;
      case 1: return a - b;
      case 2: return a * b;
      case 3: return a / (2 + b * b);
      case 4: return 1 - sigmoid(a) / 3;
      case 5: return tanh(-a);
      case 6: return relu(a + 0.123) * vector;
      case 7: return log(1 + exp(tanh(a)));
      case 8: return linear(a, square, vector);
      case 9: return matmul(a, square) + linear(b, square);
      case 10: return matmul(cat({a, b}, -1), tall);
      case 11: {
        const Tensors halves = chunk(linear(a, tall), 2, -1);
        return sigmoid(halves[0]) * halves[1];
      }
      case 12: return slice(linear(a, tall), -1, 1, 2 * width, 2);
      case 13: return matmul(a, slice(tall, 0, width).t());
      case 14: return matmul(softmax(linear(a, memory), -1), memory);
      case 15: return a - mean(b, -1, {.keepdim = true});
      case 16: return number * a + expand(vector, b.shape());
      case 17: return where(a > 0.1, a, b);
      case 18: return a * b.detach();
      case 19: return dropout(a, 0.3);
      case 20: return sum(stack({a, b}, -1), -1);
      case 21: return linear(a, square * sigmoid(vector), memory[1]);
      case 22:
        return squeeze(matmul(unsqueeze(a, -2), 0.2 * unsqueeze(b, -1) * unsqueeze(a, -2)), -2);
      case 23: return transpose(sin(transpose(a, 0, -1)) + 1, 0, -1).clone();
      case 24: return (a.to(f64) * 0.5).to(a.dtype());
      case 25: {
        const Tensor scale = [&] {
          const NoGrad guard;
          return sigmoid(linear(b, square));
        }();
        return a * scale;
      }
      case 26: return gelu(a) + flip(b, -1);
      case 27: return cube(tanh(a));
      case 28: return 0.3 * log_softmax(a * a, -1);
      case 29: return checkpoint([=](const Tensor& t) { return tanh(linear(t, square)) * b; }, a);
      case 30: return silu(a) - logsigmoid(b) + elu(a) * softplus(b);
      case 31: return maximum(a, b + 0.01) * minimum(a, number) + clamp(b, -0.31, 0.43);
      case 32: return logaddexp(a, b) + erf(a) * cos(b) + expm1(tanh(a)) - log1p(b * b);
      case 33:
        return pow(1 + a * a, sigmoid(b)) + sqrt(1 + b * b) * rsqrt(2 + a * a) + pow(tanh(a), 3);
      case 34: return leaky_relu(a + 0.123) + abs(b + 0.321) + gelu(a, {Approximation::Tanh});
      case 35:
        return remainder(a + 0.0123, 0.7) + floor(b + 0.0123) * sign(a + 0.0123) +
               round(b + 0.0123);
      case 36: return a * var(b, -1, {0, true}) - logsumexp(a, -1, {.keepdim = true});
      case 37: return normalize(a + 0.123, {.dim = -1}) + unsqueeze(norm(b + 0.123, {-1}), -1);
      case 38: return a * prod(2 + tanh(b), -1, {.keepdim = true}) / std::pow(3, width);
      case 39:
        return a - amax(b + apart(b), -1, {.keepdim = true}) +
               min(a + apart(a), -1, {.keepdim = true}).values;
      case 40: return 0.2 * cumsum(a, -1) + cumprod(tanh(b), -1) + logcumsumexp(a, -1);
      case 41: return sort(a + apart(a)).values + topk(b + apart(b), 1).values;
      case 42: return gather(a, -1, sort(b + apart(b)).indices);
      case 43: return scatter_add(a, -1, argmax(b + apart(b), -1, {.keepdim = true}), b);
      case 44: return scatter(a, -1, argmin(b + apart(b), -1, {.keepdim = true}), b);
      case 45:
        return index_select(a, -1, flip(arange(width), 0)) +
               index_add(a, -1, zeros({width}, DType::Int64), 0.2 * b);
      case 46: return index_copy(a, -1, tensor({0}), slice(b, -1, -1));
      case 47: return roll(a, 1, -1) + slice(pad(b, {1, 0}), -1, 0, width);
      case 48: return slice(repeat_interleave(a, 2, -1), -1, width) + select(stack({a, b}), 0, 1);
      case 49:
        return einsum("...i,ij->...j", {a, square}) +
               einsum("...i,...i,k->...k", {a, 0.1 * b, vector});
      case 50: return a + embedding(argmax(linear(b + apart(b), memory), -1), memory);
      case 51: return masked_fill(a, (b > 0.1) & ~(a < -0.2), 0.5);
      case 52: return nn::LayerNorm(width, {.elementwise_affine = false})(a + apart(a));
      case 53: return glu(cat({a, b}, -1));
      case 54: return a * cosine_similarity(a + 0.123, b - 0.321, {.dim = -1}).unsqueeze(-1);
      case 55: return a + 0.1 * multinomial(softmax(b, -1), 1);
      case 56: return a - mean(b) * tanh(sum(a));
      case 57:
        return squeeze(matmul(unsqueeze(unsqueeze(a, -2), -2), unsqueeze(square, 0)), {-2, -3});
      case 58: return sum(triu(unsqueeze(a, -1) * unsqueeze(b, -2)), -1) * 0.2;
      case 59: return a + one_hot(argmax(b + apart(b), -1), width);
      case 60: return sum(a).item() > 0.1 ? linear(a, square) : b;
      default: return a * (sum(b > 0.1).item<int64_t>() % 2);
    }
  }

  std::vector<std::array<size_t, 3>> steps_;
};

/// The outputs, their gradients, the gradients of those, and the next random number.
inline Tensor everything_from(const std::function<Tensors()>& run, const Tensors& inputs) {
  manual_seed(7);
  const Tensors outputs = run();
  const Tensor next_draw = rand({1}, outputs[0].dtype());
  const Tensor total = mixture(outputs) + sum(inputs[0] * inputs[0]);
  const Tensors first = grad(total, inputs, {.retain_graph = true, .materialize_grads = true});
  const Tensors recorded = grad(total, inputs, {.create_graph = true, .materialize_grads = true});
  const Tensors second = grad(mixture(recorded), inputs, {.materialize_grads = true});
  return cat({flat(outputs), flat(first), flat(recorded), flat(second), next_draw});
}

}  // namespace spool::test
