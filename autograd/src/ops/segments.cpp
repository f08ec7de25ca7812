#include "ops/segments.hpp"

#include <algorithm>

namespace spool {
namespace {

/// Many small products. The matrices of each side, and the results, follow each other.
struct Products {
  static constexpr auto name = "matmul";
  /// Each product's rows, depth and columns.
  using Sizes = std::vector<std::array<int64_t, 3>>;
  struct Side {
    Tensor matrices;
    bool transposed;
  };
  struct Problem {
    Sizes sizes;
    std::array<bool, 2> transposed;
    Dims shape;
  };
  std::shared_ptr<const Problem> problem;

  static Tensor of(const Side& a, const Side& b, Sizes sizes, const Dims& shape) {
    const Products op{
        std::make_shared<Problem>(Problem{std::move(sizes), {a.transposed, b.transposed}, shape})};
    return apply(op, {a.matrices.contiguous(), b.matrices.contiguous()});
  }

  Layout shape(Inputs x) const { return {problem->shape, x[0].dtype()}; }
  Tensor compute(Forward& f) const {
    f.save_for(1, f[0]);
    f.save_for(0, f[1]);
    Tensor y = f.empty();
    const DType dtype = y.dtype();
    const auto [ta, tb] = problem->transposed;
    kernels::In a = in(f[0]), b = in(f[1]);
    kernels::Out c = out(y);
    for (const auto& [m, k, n] : problem->sizes) {
      if (m == 1 && tb) {  // as a column, which saves transposing the matrix
        kernels::multiply(dtype, {n, 1, k, {b, k}, {a, 1}, c, 1});
      } else {
        kernels::multiply(dtype, {m, n, k, {a, ta ? m : k, ta}, {b, tb ? k : n, tb}, c, n});
      }
      a = a.plus(m * k, dtype);
      b = b.plus(k * n, dtype);
      c = c.plus(m * n, dtype);
    }
    return y;
  }
  Gradients derivative(const Backward& b) const {
    const auto sizes = [&](size_t rows, size_t depth, size_t columns) {
      Sizes moved = problem->sizes;
      for (auto& each : moved) each = {each[rows], each[depth], each[columns]};
      return moved;
    };
    const auto [ta, tb] = problem->transposed;
    Gradients shares(2);
    if (b.needs(0)) {
      shares[0] = ta ? of({b.saved(1), tb}, {b.grad(), true}, sizes(1, 2, 0), b.shape(0))
                     : of({b.grad(), false}, {b.saved(1), !tb}, sizes(0, 2, 1), b.shape(0));
    }
    if (b.needs(1)) {
      shares[1] = tb ? of({b.grad(), true}, {b.saved(0), ta}, sizes(2, 0, 1), b.shape(1))
                     : of({b.saved(0), !ta}, {b.grad(), false}, sizes(1, 0, 2), b.shape(1));
    }
    return shares;
  }
};

struct OwnProducts {
  const char* name;
  bool transposed;
  bool operator==(const OwnProducts&) const = default;

  Tensor compose(Inputs x) const {
    const Tensor& counts = x[x.size() - 1];
    const Values<int64_t> count = counts.values<int64_t>();
    const int64_t calls = counts.size(1), row = x[0].numel() / x[0].size(0), width = x[1].size(1);
    Products::Sizes sizes(calls);
    int64_t numel = 0;
    for (int64_t call = 0; call < calls; ++call) {
      const int64_t length = count[calls + call];
      const int64_t depth = transposed ? width : length, columns = transposed ? length : width;
      sizes[call] = {count[call] * row / depth, depth, columns};
      numel += sizes[call][0] * columns;
    }
    return Products::of({x[0], false}, {x[1], transposed}, std::move(sizes), {numel});
  }
};

}  // namespace

// Above these sizes, copying a call's input costs more than joining it saves.

Op own_products(const char* name, const Tensor& matrix, bool transposed) {
  return matrix.numel() <= 1 << 12 ? Op(OwnProducts{name, transposed}) : Op();
}

std::optional<Joining> AlongSegments::added_to(std::optional<Joining> joining, const Tensor& x,
                                               const DimList& dims) const {
  if (!joining || joining->leading > 0 || x.numel() > 1 << 11) return joining;
  AlongSegments op = *this;
  op.takes_all = dims.empty() || std::ssize(dims) == x.dim();
  if (op.takes_all || dims.size() == 1) joining->uneven = op;
  return joining;
}

Tensor AlongSegments::compose(Inputs x) const {
  const Values<int64_t> lengths = x[1].values<int64_t>();
  const int64_t calls = std::ssize(lengths), longest = std::ranges::max(lengths);
  const Tensor places = empty({x[0].size(0)}, DType::Int64);
  int64_t* next = out(places);
  for (int64_t call = 0; call < calls; ++call) {
    for (int64_t i = 0; i < lengths[call]; ++i) *next++ = call * longest + i;
  }
  const Dims row = x[0].shape().from(1);
  const Tensor rows = full(Dims{calls * longest}.followed_by(row), neutral, x[0].dtype());
  const Tensor y =
      run(reshape(index_copy(rows, 0, places, x[0]),
                  takes_all ? Dims{calls, -1} : Dims{calls, longest}.followed_by(row)));
  return keeps_rows ? index_select(reshape(y, rows.shape()), 0, places) : y;
}

}  // namespace spool
