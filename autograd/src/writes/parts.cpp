// Assignment to `x[…]`. If a gradient is involved, `x` gets a new entry: its old value with that
// part replaced. Both directions reuse the memory that they are given, and so cost only the part.
#include "calls/users_op.hpp"
#include "ops/subscript.hpp"
#include "writes/writes.hpp"

namespace spool {
namespace {

/// How far element `number` of some of a view's dims lies from the first.
int64_t distance(const raw::View& view, size_t begin, size_t end, int64_t number) {
  int64_t sum = 0;
  for (size_t dim = end; dim-- > begin; number /= view.shape[dim])
    sum += number % view.shape[dim] * view.strides[dim];
  return sum;
}

/// Int64, in the part's shape: where each of its elements lies in a row-major base.
Tensor positions_of(const Window& window, const Tensor& picks) {
  const auto& [view, first, count] = window;
  const Dims before = view.shape.first(first), after = view.shape.from(first + count);
  Tensor positions = empty(before.followed_by(picks.shape()).followed_by(after), DType::Int64);
  if (positions.numel() == 0) return positions;
  std::vector<int64_t> within(after.product());
  for (int64_t i = 0; i < std::ssize(within); ++i)
    within[i] = distance(view, first + count, view.shape.size(), i);
  const Values<int64_t> picked = picks.values<int64_t>();
  int64_t* next = out(positions);
  for (int64_t i = 0; i < before.product(); ++i) {
    const int64_t start = view.offset + distance(view, 0, first, i);
    for (const int64_t pick : picked) {
      const int64_t row = start + distance(view, first, first + count, pick);
      for (const int64_t step : within) *next++ = row + step;
    }
  }
  return positions;
}

/// Writes into a row-major tensor: at `positions`, or if those are undefined, all of the window.
void put(const Tensor& whole, const Window& window, const Tensor& positions, const Tensor& value) {
  if (!positions.defined()) return raw::copy(value, raw::view(whole, window.view));
  const Dims flat{positions.numel()};
  if (positions.numel() == 0) return;
  raw::move_elements(Move::Put, raw::reshape(whole, {whole.numel()}), 0,
                     raw::reshape(positions, flat),
                     raw::reshape(raw::expand(value, positions.shape()), flat));
}

/// Its inputs are the old tensor, the value and the picks.
struct IndexPut {
  static constexpr auto name = "index_put";
  std::shared_ptr<const Window> window;
  bool operator==(const IndexPut& other) const { return *window == *other.window; }

  Layout shape(Inputs x) const { return like(x[0]); }
  Tensor compute(Forward& f) const {
    const TensorImpl& old = impl(f[0]);
    const bool reuses = old.is_spare && old.contiguous && old.storage.use_count() == 1;
    Tensor result = reuses ? raw::alias(f[0]) : raw::clone(f[0]);
    if (reuses) begin_write(name, result, "");
    const Tensor positions = f[2].defined() ? positions_of(*window, f[2]) : Tensor{};
    f.save(positions);
    put(result, *window, positions, f[1]);
    return result;
  }
  Gradients derivative(const Backward& b) const {
    const Tensor& g = b.grad();
    Tensor positions = b.saved(0);
    if (is_grad_enabled() && !positions.defined())
      positions = positions_of(*window, zeros({}, DType::Int64));
    Tensor share = b.needs(1) ? read(g, positions) : Tensor{};
    if (!b.needs(0)) return {Tensor{}, std::move(share), Tensor{}};
    if (is_grad_enabled())
      return {reshape(scatter(flatten(g), 0, flatten(positions), 0), g.shape()), share, Tensor{}};
    Tensor rest = take_over(g) ? g : raw::clone(g);
    put(rest, *window, positions, zeros({}, g.dtype()));
    return {std::move(rest), std::move(share), Tensor{}};
  }
  /// The part of a gradient. Where a position repeats, the last value won and alone gets a share.
  Tensor read(const Tensor& g, const Tensor& positions) const {
    if (!positions.defined()) return raw::clone(raw::view(raw::contiguous(g), window->view));
    const Tensor at = flatten(positions);
    Tensor share = index_select(flatten(g), 0, at);
    if (at.numel() > 0) share = masked_fill(share, overwritten({g.numel()}, 0, at), 0);
    return reshape(share, positions.shape());
  }
  void settings(autograd::Settings& list) const {
    list.add("offset", window->view.offset);
    list.add("shape", window->view.shape);
  }
  std::string formula(size_t input) const {
    return input == 0 ? "The old tensor gets the gradient, with 0 in the part that was replaced."
                      : "The value gets the gradient of the part that it was written to.";
  }
};

/// `value` as the dtype of `part`, and without the extra leading dims of size 1 that PyTorch
/// allows.
Tensor fitted(Tensor value, const Tensor& part) {
  Dims shape = value.shape();
  while (std::ssize(shape) > part.dim() && shape[0] == 1) shape = shape.from(1);
  require(raw::broadcasts_to(shape, peek(part).shape),
          "x[…] = value: a value of shape {} does not broadcast to {}, the shape of that part",
          value.shape(), peek(part).shape);
  if (std::ssize(shape) < value.dim()) value = reshape(value, shape);
  return value.to(part.dtype());
}

/// Why `base` cannot take a new value in place of a write; or null, if it can.
const char* obstacle(const Tensor& base, const Tensor& part) {
  constexpr auto shared =
      "another view of its elements is alive, and would not follow. If that is a temporary such as "
      "x[t - 1], compute the value in a statement of its own. If x is itself a view, index its "
      "base. If checkpoint's function captures x, return the value instead. Or else collect rows "
      "with push_back and stack";
  if (!base.defined()) return shared;
  const TensorImpl& t = peek(base);
  if (t.is_state || (t.promise == nullptr && t.history.entry && base.is_leaf()))
    return "x is a weight or a buffer. Put the write under NoGrad, or write to a clone()";
  const bool is_view = !part_of(part)->picks.defined();
  if (t.storage && (t.storage.use_count() - t.storage->kept > (is_view ? 2 : 1) ||
                    (is_view && handle_count(part) > 1)))
    return shared;
  if (!t.contiguous) return "x is transposed, strided or expanded. Write x = x.contiguous() first";
  // What has been put off keeps its inputs too, so there the op copies them if it must.
  if (modes.scheduler == nullptr && t.storage && t.storage->kept > 0)
    return "an earlier op saved its elements for backward. Give that op a clone(), as in f(x[t - "
           "1].clone()), write to a clone() of x, or collect rows with push_back and stack";
  return nullptr;
}

void write_now(const Tensor& base, const Tensor& part, const Tensor& value) {
  const Part& where = *part_of(part);
  if (modes.users_op != nullptr) modes.users_op->check_read(value);
  require(base.defined() || !where.picks.defined(),
          "x[…] = value: the tensor that this part was taken from is gone");
  const Tensor target = raw::alias(where.picks.defined() ? base : part);
  const Tensor source = apart_from(target, value);
  const Tensor positions =
      where.picks.defined() ? positions_of(where.window, where.picks) : Tensor{};
  begin_write("x[…] = value", target, "where");
  if (!positions.defined()) return raw::copy(source, target);
  // Positions in a row-major base become distances in memory, which is then seen as one row.
  const raw::View actual{target.shape(), impl(target).strides};
  const auto in_memory = [&](int64_t at) { return distance(actual, 0, actual.shape.size(), at); };
  for (int64_t& at : std::span<int64_t>(static_cast<int64_t*>(out(positions)), positions.numel()))
    at = target.is_contiguous() ? at : in_memory(at);
  if (positions.numel() > 0)
    put(raw::view(target, {{in_memory(target.numel() - 1) + 1}, {1}}), where.window, positions,
        source);
}

}  // namespace

void write_part(Tensor part, Tensor value) {
  require(part_of(part) != nullptr,
          "=: only a variable or x[…] can be assigned to, and this is some other temporary. Use "
          "copy_ to write into a view, set_grad for a gradient, or with_data for a batch");
  value = fitted(std::move(value), part);
  const Tensor base = base_of(part);
  // In `x[0] = x[1]`, this lets go of the other view.
  if (base.defined() && peek(base).storage && peek(value).storage == peek(base).storage)
    value = value.clone();
  const bool needs_gradient = (base.defined() ? base : part).requires_grad();
  const bool is_recorded = is_grad_enabled() && (needs_gradient || value.requires_grad());
  const bool may_wait = modes.scheduler != nullptr && !needs_gradient;
  if (!is_recorded && !(may_wait && obstacle(base, part) == nullptr))
    return write_now(base, part, value);
  if (const char* reason = obstacle(base, part))
    fail("x[…] = value: the tape cannot record this write to x, because {}", reason);

  const IndexPut op{std::make_shared<Window>(part_of(part)->window)};
  const Tensor picks = part_of(part)->picks;
  part = {};
  const Spare spare(&peek(base));
  become(base, apply(op, {base, value, picks}));
}

// NOLINTBEGIN(misc-unconventional-assign-operator)
void Tensor::operator=(Tensor value) && { write_part(std::move(*this), std::move(value)); }

void Tensor::operator=(Scalar value) && {
  Tensor filler = full({}, value, dtype());
  write_part(std::move(*this), std::move(filler));
}
// NOLINTEND(misc-unconventional-assign-operator)

}  // namespace spool
