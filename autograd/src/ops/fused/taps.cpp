#include "kernels/sequence/taps.hpp"

#include <algorithm>
#include <vector>

#include "fused/taps.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

void check_taps(const Tensor& x, const Tensor& taps, const Tensor& weights) {
  const char* const op = "Conv1d";
  require_one_float_dtype(op, std::array{x, weights});
  require(x.dim() == 2 && taps.dim() == 2 && taps.dtype() == DType::Int64,
          "{}: expected [rows, channels] and Int64 [tokens, kernel] taps", op);
  require_shape(op, "weights", weights, {taps.size(1), x.size(1)});
  const int64_t rows = x.size(0);
  require(std::ranges::all_of(taps.values<int64_t>(),
                              [&](int64_t row) { return row >= 0 && row <= rows; }),
          "{}: a tap is outside the {} rows", op, rows);
}

kernels::Taps taps_into(const Tensor& x, const Tensor& taps) {
  return {in(taps), taps.size(0), taps.size(1), in(x), x.size(0), x.size(1)};
}

/// For each row and tap, the token that reads it there.
Tensor readers(const Tensor& taps, int64_t rows) {
  const int64_t tokens = taps.size(0);
  const int64_t kernel = taps.size(1);
  const Tensor result = full({rows + 1, kernel}, tokens, DType::Int64);
  const int64_t* row = in(taps);
  int64_t* const reader = out(result);
  for (int64_t t = 0; t < tokens; ++t) {
    for (int64_t k = 0; k < kernel; ++k) reader[*row++ * kernel + k] = t;
  }
  return raw::slice(result, 0, 0, rows);
}

Gradients differentiate_taps(const Backward& b) {
  if (is_grad_enabled()) {
    return b.through([](const std::vector<Tensor>& t) {
      return std::vector{composed::sum_of_taps(t[0], t[1], t[2])};
    });
  }
  const Tensor x = b.saved(0), taps = b.saved(1), dy = b.grad().contiguous();
  const Tensor dw = b.needs(2) ? zeros(b.shape(2), x.dtype()) : Tensor{};
  if (b.needs(2)) kernels::sum_over_tokens(x.dtype(), taps_into(x, taps), in(dy), out(dw));
  return {b.needs(0) ? sum_of_taps(dy, readers(taps, x.size(0)), b.saved(2)) : Tensor{}, Tensor{},
          dw};
}

struct SumOfTaps {
  static constexpr auto name = "sum_of_taps";

  /// Calls as one: each call's taps move to its own rows, and its padding to after all of them.
  struct Joined {
    static constexpr auto name = "sum_of_taps";
    Tensor compose(Inputs x) const {
      const std::vector<int64_t> rows = x[3][0].to_vector<int64_t>(),
                                 tokens = x[3][1].to_vector<int64_t>();
      const Tensor taps = raw::clone(x[1]);
      int64_t* tap = out(taps);
      for (int64_t call = 0, start = 0; call < std::ssize(rows); start += rows[call++]) {
        for (int64_t i = tokens[call] * taps.size(1); i > 0; --i, ++tap)
          *tap = *tap == rows[call] ? x[0].size(0) : start + *tap;
      }
      return apply(SumOfTaps{}, {x[0], taps, x[2]});
    }
  };

  Layout shape(Inputs x) const { return {{x[1].size(0), x[0].size(1)}, x[0].dtype()}; }
  Tensor compute(Forward& f) const {
    for (const Tensor& input : f.inputs()) f.save(input);
    Tensor y = f.empty();
    kernels::sum_over_taps(y.dtype(), taps_into(f[0], f[1]), in(f[2]), out(y));
    return y;
  }
  Gradients derivative(const Backward& b) const { return differentiate_taps(b); }
  std::optional<Joining> batching(Inputs /*x*/) const {
    return Joining{.way = Joining::Way::Segments, .shared = {2}, .op = Joined{}};
  }
};

}  // namespace

Tensor composed::sum_of_taps(const Tensor& x, const Tensor& taps, const Tensor& weights) {
  check_taps(x, taps, weights);
  const Tensor read = index_select(pad(x, {0, 0, 0, 1}), 0, flatten(taps));
  return sum(reshape(read, taps.shape().followed_by({x.size(1)})) * weights, 1);
}

Tensor sum_of_taps(const Tensor& x, const Tensor& taps, const Tensor& weights) {
  check_taps(x, taps, weights);
  return apply(SumOfTaps{}, {dense(x), dense(taps), dense(weights)});
}

}  // namespace spool
