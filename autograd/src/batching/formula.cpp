#include "batching/formula.hpp"

#include <algorithm>
#include <cstring>

#include "ops/elementwise.hpp"
#include "runtime/denormals.hpp"
#include "runtime/threads.hpp"

namespace spool::batching {
namespace {

using kernels::Run;

/// Where each array of a formula lies, or each of their gradients.
struct Runs {
  explicit Runs(const Formula& formula) : count(formula.widths.size()) {
    std::uninitialized_value_construct_n(at, count);
  }
  Runs(const Runs& other) : count(other.count) { std::uninitialized_copy_n(other.at, count, at); }

  size_t count;
  union {
    Run at[3 * Formula::most_steps];  // most are never touched
  };
};

/// Some rows of all the arrays, few enough for the cache.
struct Block {
  Run part(Formula::Operand operand) const {
    if (operand.array < 0) return {};
    Run run = runs.at[operand.array];
    if (!run.repeated) run.data = run.data.plus(operand.column, dtype);
    return run;
  }
  kernels::Destination into(Formula::Operand operand, int64_t width) const {
    const Run run = part(operand);
    return {{const_cast<void*>(run.data.address)}, rows, width, run.stride};
  }

  Runs runs;
  DType dtype;
  int64_t rows;
};

/// Calls `f` with each block of `whole`, and its first row. A step that lies nowhere gets room.
template <class F>
void for_each_block(const Formula& formula, const Runs& whole, DType dtype, int64_t rows,
                    const F& f) {
  const size_t steps = formula.steps.size();
  int64_t columns = 0;
  for (size_t i = 0; i < steps; ++i) columns += formula.widths[i];
  const int64_t most_rows = std::min(rows, std::max<int64_t>(8192 / columns, 1));
  const int64_t size = element_size(dtype);
  parallel_for(rows, columns, [&](int64_t begin, int64_t end) {
    const Scratch<std::byte> room(most_rows * columns * size + 64 * static_cast<int64_t>(steps));
    Block block{whole, dtype, 0};
    std::byte* spare = room.data();
    for (size_t i = 0; i < steps; ++i) {
      if (whole.at[i].data.given()) continue;
      block.runs.at[i] = {{spare}, false, formula.widths[i]};
      spare += (most_rows * formula.widths[i] * size + 63) / 64 * 64;
    }
    for (int64_t row = begin; row < end; row += most_rows) {
      block.rows = std::min(most_rows, end - row);
      for (size_t i = 0; i < whole.count && row > 0; ++i) {
        if (whole.at[i].data.given())
          block.runs.at[i].data = whole.at[i].data.plus(row * whole.at[i].stride, dtype);
      }
      f(block, row);
    }
  });
}

Dims with_width(Dims shape, int64_t width) {
  if (!shape.empty()) shape[shape.size() - 1] = width;
  return shape;
}

/// Calls `f(step, k, operand)` for each operand that needs a gradient, from the last step back.
template <class F>
void for_each_share(const Formula& formula, const F& f) {
  for (auto i = static_cast<int32_t>(formula.steps.size()); i-- > 0;) {
    for (size_t k = 0; const Formula::Operand& operand : formula.steps[i].operands) {
      if (operand.array >= 0 && formula.flows[operand.array]) f(i, k, operand);
      ++k;
    }
  }
}

/// What a step's share reads: its two operands and its own result, or none.
std::array<Formula::Operand, 3> read_by_share(const Formula& formula, int32_t step, size_t k) {
  const auto& [mapping, operands, is_result] = formula.steps[step];
  const auto& reads = mapping.definition().shares[k].reads;
  const Formula::Operand nothing;
  return {reads[0] ? operands[0] : nothing, reads[1] ? operands[1] : nothing,
          reads[2] ? Formula::Operand{step} : nothing};
}

/// The derivative by ordinary ops. What it reads are inputs and results, and so have a history.
Gradients recorded_derivative(const Fused::Analysis& formula, const Backward& b) {
  const size_t steps = formula.steps.size(), extra = b.gradients().size() - 1;
  const Dims& shape = b.entry()->outputs[0].shape;
  const auto columns = [](const Tensor& x, int64_t first, int64_t width) {
    return x.dim() == 0 || x.size(-1) == 1 ? x : slice(x, -1, first, first + width);
  };
  std::vector<Tensor> values(formula.widths.size()), gradients(values.size());
  const auto add = [&](size_t array, const Tensor& share) {
    gradients[array] = gradients[array].defined() ? gradients[array] + share : share;
  };
  for (size_t i = 0, saved = formula.extra_width > 0 ? 1 : 0, result = 0; i < values.size(); ++i) {
    if (i < steps && formula.steps[i].is_result && b.has_grad(result++)) add(i, b.grad(result - 1));
    if (!formula.is_read[i]) continue;
    const bool is_extra = i < steps && !formula.steps[i].is_result;
    const auto own_part = [&](const Tensor& x) {
      return reshape(columns(x, formula.columns[i], formula.widths[i]),
                     with_width(shape, formula.widths[i]));
    };
    values[i] = is_extra ? own_part(b.saved(0)) : b.saved(saved++);
    if (is_extra && b.has_grad(extra)) add(i, own_part(b.grad(extra)));
  }
  for_each_share(formula, [&](int32_t i, size_t k, Formula::Operand to) {
    if (!gradients[i].defined()) return;
    const int64_t width = formula.widths[i], after = formula.widths[to.array] - to.column - width;
    std::array<Tensor, 4> operands{Tensor{}, Tensor{}, Tensor{}, gradients[i]};
    for (size_t j = 0; const auto& [array, column] : read_by_share(formula, i, k))
      operands[j++] = array < 0 ? Tensor{} : columns(values[array], column, width);
    const Tensor share = recorded_share(formula.steps[i].mapping, k, operands);
    add(to.array, to.column + after == 0 ? share : pad(share, {to.column, after}));
  });
  return {gradients.begin() + static_cast<ptrdiff_t>(steps), gradients.end()};
}

}  // namespace

Fused::Fused(Formula formula) {
  Analysis found{std::move(formula)};
  std::vector<std::vector<std::pair<int64_t, int64_t>>> parts(found.widths.size());
  for_each_share(found, [&](int32_t step, size_t k, Formula::Operand to) {
    found.has_readers[to.array] = true;
    parts[to.array].emplace_back(to.column, found.widths[step]);
    for (const Formula::Operand& read : read_by_share(found, step, k)) {
      if (read.array >= 0) found.is_read[read.array] = true;
    }
  });
  for (size_t i = 0; i < parts.size(); ++i) {
    std::ranges::sort(parts[i]);
    int64_t end = 0;
    for (const auto& [column, width] : parts[i]) end = column == end ? end + width : -1;
    found.is_tiled[i] = end == found.widths[i];
    found.columns.push_back(found.extra_width);
    if (i < found.steps.size() && found.is_read[i] && !found.steps[i].is_result)
      found.extra_width += found.widths[i];
  }
  body = std::make_shared<const Analysis>(std::move(found));
}

std::vector<Layout> Fused::shape(Inputs x) const {
  Dims rows = with_width(peek(x[0]).shape, 1);
  for (size_t i = 1; i < x.size(); ++i) {
    const Dims own = with_width(peek(x[i]).shape, 1);
    if (own != rows && !own.empty()) rows = raw::broadcast_shape(name, rows, own);
  }
  std::vector<Layout> results;
  results.reserve(4);
  const DType dtype = peek(x[0]).dtype;
  for (size_t i = 0; i < body->steps.size(); ++i) {
    if (body->steps[i].is_result) results.push_back({with_width(rows, body->widths[i]), dtype});
  }
  if (body->extra_width > 0)
    results.push_back({with_width(rows.empty() ? Dims{1} : rows, body->extra_width), dtype});
  return results;
}

// It saves the extra result, and then the other arrays that its shares read.
std::vector<Tensor> Fused::compute(Forward& f) const {
  const Analysis& formula = *body;
  const auto& [shape, dtype, strides, offset] = f.layout();
  const size_t steps = formula.steps.size();
  const size_t own_results = std::ranges::count_if(formula.steps, &Formula::Step::is_result);
  Tensor extra = formula.extra_width > 0 ? f.empty(own_results) : Tensor{};
  if (extra.defined()) f.save(extra);

  Runs arrays(formula);
  std::vector<Tensor> results;
  results.reserve(own_results + 1);
  InlineVector<Tensor, 8> copies;
  for (size_t i = 0; i < arrays.count; ++i) {
    if (i < steps && !formula.steps[i].is_result) {
      if (formula.is_read[i])
        arrays.at[i] = {in(extra).plus(formula.columns[i], dtype), false, formula.extra_width};
      continue;
    }
    const Tensor& x = i < steps ? results.emplace_back(f.empty(results.size())) : f[i - steps];
    arrays.at[i] = raw::rows_of(x, with_width(shape, formula.widths[i]), copies.emplace_back());
    if (formula.is_read[i]) f.save(x);
  }
  for_each_block(formula, arrays, dtype, with_width(shape, 1).product(),
                 [&](const Block& block, int64_t /*row*/) {
                   for (int32_t i = 0; const auto& [mapping, operands, is_result] : formula.steps) {
                     kernels::binary(mapping, block.dtype, block.part(operands[0]),
                                     block.part(operands[1]), block.into({i}, formula.widths[i]));
                     ++i;
                   }
                 });
  if (extra.defined()) results.push_back(std::move(extra));
  return results;
}

// The chain rule within the formula, a block at a time.
Gradients Fused::derivative(const Backward& b) const {
  const Analysis& formula = *body;
  const Entry& entry = *b.entry();
  const bool is_extra_reached = formula.extra_width > 0 && b.has_grad(entry.outputs.size() - 1);
  if (is_grad_enabled() || is_extra_reached) return recorded_derivative(formula, b);

  const size_t steps = formula.steps.size();
  const Dims& shape = entry.outputs[0].shape;
  const DType dtype = entry.outputs[0].dtype;
  Runs values(formula), gradients(formula);
  InlineVector<Tensor, 8> copies;
  InlineVector<std::pair<int32_t, Run>, 4> seeds;
  Formula::Arrays seeded;
  for (size_t i = 0, saved = formula.extra_width > 0 ? 1 : 0, result = 0; i < values.count; ++i) {
    const auto rows_of = [&](const Tensor& x) {
      return raw::rows_of(x, with_width(shape, formula.widths[i]), copies.emplace_back());
    };
    const bool is_result = i < steps && formula.steps[i].is_result;
    if (formula.is_read[i]) {
      values.at[i] = i >= steps || is_result
                         ? rows_of(entry.saved[saved++].tensor)
                         : Run{in(entry.saved[0].tensor).plus(formula.columns[i], dtype), false,
                               formula.extra_width};
    }
    if (!is_result || !b.has_grad(result++)) continue;
    seeded[i] = true;
    const Run seed = rows_of(b.grad(result - 1));
    formula.has_readers[i] ? void(seeds.emplace_back(static_cast<int32_t>(i), seed))
                           : void(gradients.at[i] = seed);
  }

  // An input that gets a step's gradient as it is, and nothing else, gets the very same tensor.
  Gradients shares(b.inputs());
  Formula::Arrays reached = seeded, is_alias;
  bool is_all_reached = true;
  std::pair<int32_t, const Tensor*> last_alias{-1, nullptr};
  for_each_share(formula, [&](int32_t i, size_t k, Formula::Operand to) {
    is_all_reached = is_all_reached && reached[i];
    if (!reached[i] || reached[to.array]) return;
    reached[to.array] = true;
    if (to.array < static_cast<int32_t>(steps)) return;
    const int64_t width = formula.widths[to.array];
    Tensor& share = shares[to.array - steps].values;
    is_alias[to.array] = formula.steps[i].mapping.definition().shares[k].is_the_gradient &&
                         formula.is_tiled[to.array] && formula.widths[i] == width && !seeded[i];
    share = is_alias[to.array] && last_alias.first == i ? *last_alias.second
                                                        : empty(with_width(shape, width), dtype);
    gradients.at[is_alias[to.array] ? i : to.array] = {in(share), false, width};
    if (is_alias[to.array]) last_alias = {i, &share};
  });

  const FlushDenormals fading_is_fast;
  for_each_block(
      formula, gradients, dtype, with_width(shape, 1).product(),
      [&](const Block& block, int64_t row) {
        const auto from_row = [&](Run run, int32_t column = 0) {
          run.data = run.data.plus(row * run.stride + (run.repeated ? 0 : column), dtype);
          return run;
        };
        for (const auto& [i, seed] : seeds)
          kernels::unary(Function::clone, dtype, from_row(seed),
                         block.into({i}, formula.widths[i]));
        Formula::Arrays begun = seeded;
        for_each_share(formula, [&](int32_t i, size_t k, Formula::Operand to) {
          if (!reached[i] || is_alias[to.array]) return;
          const bool is_only_share =
              formula.is_tiled[to.array] && is_all_reached && !seeded[to.array];
          const bool is_part = formula.widths[i] < formula.widths[to.array];
          if (is_part && !is_only_share && !begun[to.array])
            std::memset(block.into({to.array}, 0).data.address, 0,
                        block.rows * formula.widths[to.array] * element_size(dtype));
          kernels::Operands operands{Run{}, Run{}, Run{}, block.runs.at[i]};
          for (size_t j = 0; const auto& [array, column] : read_by_share(formula, i, k)) {
            if (array >= 0) operands[j] = from_row(values.at[array], column);
            ++j;
          }
          kernels::share(formula.steps[i].mapping, k, dtype, operands,
                         block.into(to, formula.widths[i]),
                         !is_only_share && (is_part || begun[to.array]));
          begun[to.array] = true;
        });
      });
  return shares;
}

void Fused::settings(autograd::Settings& list) const {
  for (const Formula::Step& step : body->steps)
    list.add_word("ops", step.mapping.definition().name);
}

}  // namespace spool::batching
