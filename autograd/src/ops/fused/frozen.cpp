// The ops that read a frozen matrix. It is one of their settings, and not an input.
#include "tensor/frozen.hpp"

#include "ops/support.hpp"

namespace spool {
namespace {

struct TimesFrozen {
  const char* name;
  std::shared_ptr<const FrozenElements> w;
  bool transposed;
  bool operator==(const TimesFrozen&) const = default;

  Layout shape(Inputs x) const {
    const int64_t depth = transposed ? w->columns : w->rows,
                  width = transposed ? w->rows : w->columns;
    const Dims& from = peek(x[0]).shape;
    require(!from.empty() && from.back() == depth && x[0].dtype() == DType::Float32,
            "{}: expected {} Float32 features in the last dim, got {} {}", name, depth,
            x[0].dtype(), from);
    require_one_float_dtype(name, x);
    require_shape(name, "a bias", x[1], {width});
    return {from.with(from.size() - 1, width), DType::Float32};
  }
  Tensor compute(Forward& f) const {
    Tensor y = f.empty();
    kernels::multiply_frozen(*w, transposed, in(raw::contiguous(f[0])), y.numel() / y.size(-1),
                             out(y));
    if (f[1].defined()) raw::binary_into(Function::add, y, f[1], y);
    return y;
  }
  Gradients derivative(const Backward& b) const {
    const TimesFrozen back{transposed ? "matmul" : "linear", w, !transposed};
    return {b.needs(0) ? apply(back, {b.grad(), Tensor{}}) : Tensor{}, b.grad()};
  }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = peek(x[0]).shape.size() - 1, .shared = {1}};
  }
  void settings(autograd::Settings& list) const {
    list.add("frozen", std::array{w->rows, w->columns});
  }
};

struct FrozenRows {
  static constexpr auto name = "embedding";
  std::shared_ptr<const FrozenElements> w;
  bool operator==(const FrozenRows&) const = default;

  Layout shape(Inputs x) const {
    require_index_dtype(name, x[0]);
    return {x[0].shape().followed_by({w->columns}), DType::Float32};
  }
  void check(Inputs x) const { check_indices(name, x[0], w->rows); }
  Tensor compute(Forward& f) const {
    Tensor rows = f.empty();
    float* next = out(rows);
    for (const int64_t id : f[0].values<int64_t>()) {
      kernels::get_row(*w, id, next);
      next += w->columns;
    }
    return rows;
  }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = peek(x[0]).shape.size()};
  }
};

}  // namespace

Tensor times_frozen(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias) {
  const std::shared_ptr<const Addend> addend = addend_of(matrix);
  require(transposed || !addend, "matmul: this matrix has a LoRA, which only linear adds");
  Tensor y =
      apply(TimesFrozen{transposed ? "linear" : "matmul", elements_of_frozen(matrix), transposed},
            {x, bias});
  return addend ? y + (*addend)(x) : y;
}

Tensor frozen_rows(const Tensor& ids, const Tensor& matrix) {
  require(!has_addend(matrix), "embedding: this matrix has a LoRA, which only linear adds");
  return apply(FrozenRows{elements_of_frozen(matrix)}, {ids});
}

}  // namespace spool
