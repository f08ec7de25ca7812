#include "batching/formula.hpp"

#include <bitset>
#include <cstring>
#include <numeric>

#include "ops/elementwise.hpp"
#include "runtime/denormals.hpp"
#include "runtime/threads.hpp"

namespace spool::batching {
namespace {

using Arrays = std::bitset<3 * Formula::most_steps>;
using Runs = InlineVector<kernels::Run, 32>;

/// Where each array of a formula lies, or each of their gradients. One that is given no tensor gets
/// room for one block of rows.
class Places {
 public:
  Places(const Formula& formula, DType dtype) : formula_(formula), dtype_(dtype) {
    for (size_t i = 0; i < formula.widths.size(); ++i) runs_.emplace_back();
  }

  void set(size_t array, const kernels::Run& rows) { runs_[array] = rows; }

  /// The block of rows that starts at `row`. It takes its room from `spare`.
  void block_at(int64_t row, int64_t rows, std::byte*& spare, Runs& block) const {
    block.clear();
    for (size_t i = 0; i < runs_.size(); ++i) {
      kernels::Run& run = block.emplace_back(runs_[i]);
      if (run.data.given()) {
        run.data = run.data.plus(row * run.stride, dtype_);
      } else if (i < formula_.steps.size()) {
        run = {{spare}, false, formula_.widths[i]};
        spare += (rows * run.stride * element_size(dtype_) + 63) / 64 * 64;
      }
    }
  }

 private:
  const Formula& formula_;
  DType dtype_;
  Runs runs_;
};

/// One block of rows of all the arrays, and of all their gradients.
struct Block {
  kernels::Run value(Formula::Operand operand) const { return part(values, operand); }
  kernels::Run part(const Runs& runs, Formula::Operand operand) const {
    if (operand.array < 0) return {};
    kernels::Run run = runs[operand.array];
    if (!run.repeated) run.data = run.data.plus(operand.column, dtype);
    return run;
  }
  kernels::Destination into(const kernels::Run& run, int64_t width) const {
    return {{const_cast<void*>(run.data.address)}, rows, width, run.stride};
  }

  void compute(const Formula& formula, const Arrays& wanted) const {
    for (size_t i = 0; i < formula.steps.size(); ++i) {
      const auto& [mapping, operands, is_result] = formula.steps[i];
      if (wanted[i])
        kernels::binary(mapping, dtype, value(operands[0]), value(operands[1]),
                        into(values[i], formula.widths[i]));
    }
  }

  /// The chain rule within the formula. `begun` are the arrays that have a gradient so far.
  void differentiate(const Formula& formula, const Arrays& wanted, Arrays begun) const {
    for (size_t i = formula.steps.size(); i-- > 0;) {
      if (!begun[i]) continue;
      const auto& [mapping, operands, is_result] = formula.steps[i];
      for (size_t k = 0; k < 2; ++k) {
        const int32_t to = operands[k].array;
        if (to < 0 || !wanted[to]) continue;
        const bool is_part = formula.widths[i] < formula.widths[to];
        if (is_part && !begun[to])
          std::memset(into(gradients[to], 0).data.address, 0,
                      rows * formula.widths[to] * element_size(dtype));
        const auto& reads = mapping.definition().shares[k].reads;
        kernels::share(mapping, k, dtype,
                       {reads[0] ? value(operands[0]) : kernels::Run{},
                        reads[1] ? value(operands[1]) : kernels::Run{},
                        reads[2] ? values[i] : kernels::Run{}, gradients[i]},
                       into(part(gradients, operands[k]), formula.widths[i]), is_part || begun[to]);
        begun[to] = true;
      }
    }
  }

  DType dtype;
  int64_t rows = 0;
  Runs values{};
  Runs gradients{};
};

/// Calls `f` with each block. Blocks are small enough for the cache.
template <class F>
void for_each_block(const Formula& formula, DType dtype, int64_t rows, const Places& values,
                    const Places* gradients, const F& f) {
  const int64_t arrays = std::ssize(formula.steps);
  const int64_t columns = std::reduce(formula.widths.begin(), formula.widths.begin() + arrays);
  const int64_t most_rows = std::min(rows, std::max<int64_t>(8192 / columns, 1));
  parallel_for(rows, columns, [&](int64_t begin, int64_t end) {
    const Scratch<std::byte> room(2 * (most_rows * columns * element_size(dtype) + 64 * arrays));
    Block block{dtype};
    for (int64_t row = begin; row < end; row += most_rows) {
      std::byte* spare = room.data();
      block.rows = std::min(most_rows, end - row);
      values.block_at(row, block.rows, spare, block.values);
      if (gradients != nullptr) gradients->block_at(row, block.rows, spare, block.gradients);
      f(block, row);
    }
  });
}

Dims with_width(const Dims& shape, int64_t width) {
  return shape.empty() ? shape : shape.with(shape.size() - 1, width);
}

/// The formula by ordinary ops.
std::vector<Tensor> composed(const Formula& formula, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> arrays(formula.steps.size()), results;
  arrays.insert(arrays.end(), inputs.begin(), inputs.end());
  for (size_t i = 0; const auto& [mapping, operands, is_result] : formula.steps) {
    std::vector<Tensor> x;
    for (const auto& [array, column] : operands) {
      if (array < 0) continue;
      const bool is_part = formula.widths[i] < formula.widths[array];
      x.push_back(is_part ? slice(arrays[array], -1, column, column + formula.widths[i])
                          : arrays[array]);
    }
    arrays[i] = elementwise(mapping, x);
    if (is_result) results.push_back(arrays[i]);
    ++i;
  }
  return results;
}

}  // namespace

std::vector<Layout> Fused::shape(Inputs x) const {
  Dims rows;
  for (const Tensor& input : x) {
    const Dims own = with_width(peek(input).shape, 1);
    if (own != rows) rows = raw::broadcast_shape(name, rows, own);
  }
  std::vector<Layout> results;
  for (size_t i = 0; i < body->steps.size(); ++i) {
    if (body->steps[i].is_result)
      results.push_back({with_width(rows, body->widths[i]), x[0].dtype()});
  }
  return results;
}

std::vector<Tensor> Fused::compute(Forward& f) const {
  const auto& [shape, dtype, strides, offset] = f.layout();
  const size_t steps = body->steps.size();
  Places values(*body, dtype);
  InlineVector<Tensor, 8> inputs;
  for (size_t i = steps; const Tensor& x : f.inputs()) {
    values.set(i, raw::rows_of(inputs.emplace_back(x), with_width(shape, body->widths[i])));
    if (f.recording()) f.save(for_running_again(x));
    ++i;
  }
  std::vector<Tensor> results;
  for (size_t i = 0; i < steps; ++i) {
    if (body->steps[i].is_result)
      values.set(i, {in(results.emplace_back(f.empty(results.size()))), false, body->widths[i]});
  }
  for_each_block(
      *body, dtype, with_width(shape, 1).product(), values, nullptr,
      [&](const Block& block, int64_t /*row*/) { block.compute(*body, Arrays().set()); });
  return results;
}

Gradients Fused::derivative(const Backward& b) const {
  if (is_grad_enabled()) {
    return b.through([&](const std::vector<Tensor>& x) {
      std::vector<Tensor> results = composed(*body, x);
      for (size_t i = 0; i < results.size(); ++i)
        results[i] = expand(results[i], b.entry()->outputs[i].shape);
      return results;
    });
  }
  const size_t steps = body->steps.size();
  const Dims& shape = b.entry()->outputs[0].shape;
  const DType dtype = b.entry()->outputs[0].dtype;

  // Which arrays lead to a wanted input, which a gradient reaches, and which of them shares read.
  Arrays wanted, seeded, reached, read;
  InlineVector<Tensor, 8> tensors;
  Places values(*body, dtype), gradients(*body, dtype);
  InlineVector<std::pair<size_t, kernels::Run>, 4> incoming;
  for (size_t i = 0; i < b.inputs(); ++i) wanted[steps + i] = b.needs(i);
  for (size_t i = 0, result = 0; i < steps; ++i) {
    for (const auto& [array, column] : body->steps[i].operands)
      wanted[i] = wanted[i] || (array >= 0 && wanted[array]);
    if (!body->steps[i].is_result || !b.has_grad(result++) || !wanted[i]) continue;
    seeded[i] = reached[i] = true;
    incoming.emplace_back(i, raw::rows_of(tensors.emplace_back(b.grad(result - 1)),
                                          with_width(shape, body->widths[i])));
  }
  for (size_t i = steps; i-- > 0;) {
    const auto& [mapping, operands, is_result] = body->steps[i];
    for (size_t k = 0; k < 2 && reached[i]; ++k) {
      if (operands[k].array < 0 || !wanted[operands[k].array]) continue;
      reached[operands[k].array] = true;
      const std::array<int32_t, 3> named{operands[0].array, operands[1].array,
                                         static_cast<int32_t>(i)};
      for (size_t j = 0; j < 3; ++j) {
        if (mapping.definition().shares[k].reads[j]) read[named[j]] = true;
      }
    }
    for (const auto& [array, column] : operands) {
      if (read[i] && array >= 0) read[array] = true;
    }
  }

  Gradients shares(b.inputs());
  for (size_t i = 0, array = steps; i < b.inputs(); ++i, ++array) {
    const Dims whole = with_width(shape, body->widths[array]);
    if (read[array]) values.set(array, raw::rows_of(tensors.emplace_back(b.saved(i)), whole));
    if (reached[array])
      gradients.set(array,
                    {in(shares[i].values = empty(whole, dtype)), false, body->widths[array]});
  }
  for_each_block(*body, dtype, with_width(shape, 1).product(), values, &gradients,
                 [&](const Block& block, int64_t row) {
                   const FlushDenormals fading_is_fast;
                   block.compute(*body, read);
                   for (auto [array, run] : incoming) {
                     run.data = run.data.plus(row * run.stride, dtype);
                     kernels::unary(Function::clone, dtype, run,
                                    block.into(block.gradients[array], body->widths[array]));
                   }
                   block.differentiate(*body, wanted, seeded);
                 });
  return shares;
}

void Fused::settings(autograd::Settings& list) const {
  for (const Formula::Step& step : body->steps)
    list.add_word("ops", step.mapping.definition().name);
}

}  // namespace spool::batching
