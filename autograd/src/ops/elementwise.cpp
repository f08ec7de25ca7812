// The rules of every elementwise op. What differs between them is in elementwise.def.
#include "ops/elementwise.hpp"

#include <numbers>

namespace spool {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

/// `a - b`, but 0 between equal infinities.
Tensor gap(const Tensor& a, const Tensor& b) {
  const Tensor difference = a - b;
  return masked_fill(difference, isnan(difference) & (a == b), 0);
}

}  // namespace

Tensor recorded_share(const Mapping& mapping, size_t input, const std::array<Tensor, 4>& operands) {
  const auto& [first, second, y, g] = operands;
  switch (mapping.function) {
    // NOLINTBEGIN(bugprone-macro-parentheses, bugprone-branch-clone)
#define SPOOL_ROW(name, arity, a, b, p, q, value, a_share, b_share) \
  case Function::name: {                                            \
    [[maybe_unused]] const Tensor &a = first, &b = second;          \
    [[maybe_unused]] const auto [p, q] = mapping.settings;          \
    if ((arity) == 2 && input == 1) return b_share;                 \
    return a_share;                                                 \
  }
#include "spool/autograd/ops/elementwise.def"
    // NOLINTEND(bugprone-macro-parentheses, bugprone-branch-clone)
  }
  return {};
}

Layout Elementwise::shape(Inputs x) const {
  const TensorImpl& a = peek(x[0]);
  if (x.size() == 1 || a.shape == peek(x[1]).shape) return {a.shape, a.dtype};
  return {raw::broadcast_shape(name, a.shape, peek(x[1]).shape), a.dtype};
}

// It saves its inputs and then its result, but each only if a wanted share reads it.
Tensor Elementwise::compute(Forward& f) const {
  const kernels::Definition& row = mapping.definition();
  Tensor y;
  if (const TensorImpl &a = impl(f[0]), &b = impl(f[row.arity - 1]);
      is_floating(a.dtype) && a.contiguous && b.contiguous && a.shape == b.shape) {
    y = raw::empty_like_dense(a);
    kernels::binary(mapping, a.dtype, {{a.data}}, {{row.arity == 2 ? b.data : nullptr}}, out(y),
                    a.numel);
  } else if (row.arity == 2) {
    raw::binary_into(mapping.function, f[0], f[1], y = f.empty());
  } else {
    y = mapping.function == Function::clone ? raw::clone(f[0]) : raw::unary(mapping, f[0]);
  }
  if (!f.recording()) return y;

  std::array<bool, 3> is_read{};
  for (size_t i = 0; i < row.arity; ++i) {
    if (!impl(f[i]).requires_grad) continue;
    for (size_t k = 0; k < 3; ++k) is_read[k] = is_read[k] || row.shares[i].reads[k];
  }
  for (size_t i = 0; i < row.arity && is_read != std::array<bool, 3>{}; ++i)
    is_read[i] ? f.save(f[i]) : f.save({});
  if (is_read[2]) f.save(y);
  return y;
}

Gradients Elementwise::derivative(const Backward& b) const {
  const kernels::Definition& row = mapping.definition();
  Gradients shares(row.arity);
  for (size_t i = 0; i < row.arity; ++i) {
    if (!b.needs(i)) continue;
    const kernels::Share& share = row.shares[i];
    if (share.is_the_gradient) {
      shares[i].values = b.grad();
      continue;
    }
    const std::array<size_t, 3> places{0, 1, row.arity};
    if (is_grad_enabled()) {
      const auto read = [&](size_t k) { return share.reads[k] ? b.saved(places[k]) : Tensor{}; };
      shares[i].values = recorded_share(mapping, i, {read(0), read(1), read(2), b.grad()});
    } else {  // in place, since counting references is much of a small op's time
      const auto read = [&](size_t k) {
        return share.reads[k] ? &b.entry()->saved[places[k]].tensor : nullptr;
      };
      shares[i].values = raw::share(mapping, i, {read(0), read(1), read(2), &b.gradients()[0]});
    }
  }
  return shares;
}

std::optional<Joining> Elementwise::batching(Inputs /*x*/) const {
  return Joining{.way = Joining::Way::Broadcast, .uneven = *this};
}

void Elementwise::settings(autograd::Settings& list) const {
  for (size_t i = 0; const char* setting : mapping.definition().settings) {
    if (setting[0] != '_') list.add(setting, mapping.settings[i++]);
  }
}

std::string Elementwise::formula(size_t input) const {
  const kernels::Definition& row = mapping.definition();
  const std::map<std::string_view, std::string_view> shown{{row.inputs[0], "{0}"},
                                                           {row.inputs[1], "{1}"},
                                                           {"y", "{y}"},
                                                           {"g", "{g}"},
                                                           {"*", "×"},
                                                           {"/", "÷"},
                                                           {"-", "−"}};
  std::string text;
  kernels::for_each_token(row.shares[input].formula, [&](std::string_view token) {
    text += shown.contains(token) ? shown.at(token) : token;
  });
  return text;
}

#define SPOOL_FUNCTION(name, value, share) \
  Tensor name(const Tensor& x) { return on_floats(Function::name, x); }
#define SPOOL_ROW(...)
#include "spool/autograd/ops/elementwise.def"

}  // namespace spool
