// Running a program backward: its steps in reverse, with a gradient laid out like each buffer. As
// on the tape, a step that no gradient reaches is passed over, so its NaNs go nowhere.
#include "tape/backward.hpp"

#include <cstring>

#include "deferred/arena.hpp"
#include "deferred/products.hpp"
#include "deferred/program.hpp"
#include "kernels/denormals.hpp"
#include "spool/autograd/creation.hpp"

namespace spool::deferred {
namespace {

class BackwardRun {
 public:
  BackwardRun(const Program& program, const Backward& backward)
      : program_(program), buffers_(program.buffers), backward_(backward) {}

  Gradients run() {
    const kernels::FlushDenormals fading_is_fast;
    for (size_t i = 0; i < program_.outputs.size(); ++i) {
      if (backward_.has_grad(i)) add(program_.outputs[i], backward_.grad(i));
    }
    for (size_t i = program_.steps.size(); i-- > 0;) {
      const Step step = program_.steps[i];
      program_.look_ahead(i, -1);
      if (step[0]->kind == Instruction::Kind::Product) {
        product(step, i == program_.weights[step[0]->index].first_step);
      } else if (gradients_[step[0]->result.buffer] != nullptr && step[0]->result.flows) {
        step[0]->kind == Instruction::Kind::Call ? call(*step[0]) : elementwise(*step[0]);
      }
      for (const Instruction* op : step) {
        std::byte* const gradient = gradients_[op->result.buffer];
        if (op->allocates && gradient != nullptr)
          arena_.give_back(gradient, buffers_[op->result.buffer].bytes());
      }
    }
    return std::move(shares_);
  }

 private:
  bool wants(const Place& place) const {
    if (!place.flows) return false;
    const int32_t input = buffers_[place.buffer].input;
    return input < 0 || backward_.needs(static_cast<size_t>(input));
  }

  /// Gives the buffer a gradient if it has none. Returns whether to add to it, or else to store.
  bool open(int32_t index, bool all_of_it) {
    if (gradients_[index] != nullptr) return true;
    const Buffer& buffer = buffers_[index];
    if (buffer.input >= 0) {
      Gradient& share = shares_[buffer.input];
      share = empty(backward_.shape(static_cast<size_t>(buffer.input)), buffer.dtype);
      gradients_[index] = impl(share.values).data;
    } else {
      gradients_[index] = arena_.take(buffer.bytes());
    }
    if (!all_of_it) std::memset(gradients_[index], 0, static_cast<size_t>(buffer.bytes()));
    return !all_of_it;
  }

  bool covers(const Place& place, int64_t rows, int64_t width) const {
    return rows * width == buffers_[place.buffer].numel && place.stride == width;
  }

  kernels::Destination gradient_at(const Place& place, int64_t rows, int64_t width) {
    const bool adds = open(place.buffer, covers(place, rows, width));
    const kernels::Out start{gradients_[place.buffer]};
    return {start.plus(place.offset, buffers_[place.buffer].dtype), rows, width, place.stride,
            adds};
  }

  void add(Window window, Tensor values) {
    if (!wants(window.start)) return;
    for (size_t dim = 0; dim < window.shape.size(); ++dim) {
      if (window.strides[dim] == 0) window.shape[dim] = std::min<int64_t>(window.shape[dim], 1);
    }
    if (window.shape != impl(values).shape) values = raw::sum_to(values, window.shape);
    const int32_t buffer = window.start.buffer;
    const bool adds = open(buffer, impl(values).numel == buffers_[buffer].numel);
    const Tensor total = program_.tensor_at(window, gradients_[buffer]);
    adds ? raw::binary_into(raw::Binary::Add, total, values, total) : raw::copy(values, total);
  }

  void elementwise(const Instruction& op) {
    const DType dtype = buffers_[op.result.buffer].dtype;
    const kernels::In start{gradients_[op.result.buffer]};
    const kernels::Run gradient{start.plus(op.result.offset, dtype), false, op.result.stride};
    const auto send = [&](const Place& to, const Rule::Share& share) {
      const std::array<const Place*, 4> factors{nullptr, &op.first, &op.second, &op.result};
      const Place* factor = factors[static_cast<size_t>(share.factor)];
      apply(share.kernel, dtype, gradient, factor ? program_.rows_at(*factor) : kernels::Run{},
            gradient_at(to, op.rows, op.width));
    };
    if (op.rule->second && wants(op.second)) send(op.second, *op.rule->second);
    if (!wants(op.first)) return;
    // A gradient that passes through unchanged is handed on, where it can be, and not copied.
    if (op.rule->first.kernel == copy_rule.kernel && gradients_[op.first.buffer] == nullptr &&
        buffers_[op.first.buffer].input < 0 && covers(op.first, op.rows, op.width) &&
        covers(op.result, op.rows, op.width))
      return std::swap(gradients_[op.first.buffer], gradients_[op.result.buffer]);
    send(op.first, op.rule->first);
  }

  void product(Step step, bool is_last_use) {
    const size_t index = step[0]->index;
    const Weight& weight = program_.weights[index];
    reached_.clear();
    for (Instruction* product : step) {
      if (gradients_[product->result.buffer] != nullptr) reached_.push_back(product);
    }
    Gradient share = reached_.empty() ? Gradient{} : differentiate(weight, reached_);

    // An input that is used just this once leaves its product to the tape, which may have more.
    const Buffer& matrix = buffers_[weight.matrix.start.buffer];
    if (share.values.defined() && matrix.input >= 0 && matrix.readers == std::ssize(step) &&
        gradients_[weight.matrix.start.buffer] == nullptr &&
        weight.matrix.shape == impl(matrix.tensor).shape &&
        weight.matrix.strides == impl(matrix.tensor).strides) {
      shares_[matrix.input] = std::move(share);
      return;
    }
    Tensor& total = weight_totals_[index];
    if (share.values.defined()) products_.add(total, std::move(share));
    if (!is_last_use) return;
    products_.settle({&total, 1});
    if (total.defined()) add(weight.matrix, std::move(total));
  }

  /// Sends gradients to the bias and the left sides, and returns the matrix's.
  Gradient differentiate(const Weight& weight, Step step) {
    const DType dtype = buffers_[step[0]->result.buffer].dtype;
    const int64_t rows = rows_in(step);
    const int64_t depth = step[0]->width;
    const int64_t columns = weight.columns();
    Tensor gradient = empty({rows, columns}, dtype);
    for (std::byte* next = impl(gradient).data; const Instruction* product : step) {
      const int32_t result = product->result.buffer;
      next = std::copy_n(gradients_[result], buffers_[result].bytes(), next);
    }

    if (wants(weight.bias)) {
      open(weight.bias.buffer, false);
      const kernels::Out total = gradient_at(weight.bias, 1, columns).data;
      kernels::unary(raw::Unary::Copy, dtype, {in(gradient), false, columns},
                     {total, rows, columns, 0, true});
    }
    Tensor left = empty({rows, depth}, dtype);
    if (std::ranges::any_of(step, [&](const Instruction* op) { return wants(op->first); })) {
      program_.multiply(weight, false, in(gradient), rows, out(left));
      for (kernels::In next = in(left); const Instruction* product : step) {
        if (wants(product->first)) {
          kernels::unary(raw::Unary::Copy, dtype, {next, false, depth},
                         gradient_at(product->first, product->rows, depth));
        }
        next = next.plus(product->rows * depth, dtype);
      }
    }
    if (!wants(weight.matrix.start)) return {};
    program_.gather(step, out(left));
    if (!weight.transposed) std::swap(gradient, left);
    return Gradient::product(std::move(gradient), std::move(left));
  }

  void call(const Instruction& op) {
    const Call& call = program_.calls[op.index];
    const Entry& entry = *call.entry;
    const Dims& shape = entry.outputs[0].shape;
    Tensor gradient = program_.tensor_at({op.result, shape, row_major_strides(shape)},
                                         gradients_[op.result.buffer]);
    needed_.clear();
    for (const Input& input : entry.inputs)
      needed_.push_back(input.edge.entry && wants(call.arguments[input.edge.output].start) ? 1 : 0);
    Gradients shares =
        entry.derivative({call.entry, {&gradient, 1}, needed_, backward_.retains_graph()});
    for (size_t i = 0; i < shares.size(); ++i) {
      if (needed_[i] == 0 || !shares[i].values.defined()) continue;
      Tensor whole;
      accumulate(whole, std::move(shares[i]), entry.inputs[i].shape);
      add(call.arguments[entry.inputs[i].edge.output], std::move(whole));
    }
  }

  const Program& program_;
  const List<Buffer>& buffers_;
  const Backward& backward_;
  Arena arena_;
  /// Null until one arrives.
  List<std::byte*> gradients_ = List<std::byte*>(buffers_.size());
  Gradients shares_ = Gradients(program_.inputs.size());
  std::vector<Tensor> weight_totals_ = std::vector<Tensor>(program_.weights.size());
  PendingProducts products_;
  std::vector<Instruction*> reached_;
  std::vector<uint8_t> needed_;
};

}  // namespace

Gradients run_backward(const Program& program, const Backward& backward) {
  return BackwardRun(program, backward).run();
}

}  // namespace spool::deferred
