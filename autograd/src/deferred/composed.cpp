// A program's twin, which gives its higher derivatives: each instruction as an ordinary op.
#include "deferred/program.hpp"
#include "spool/autograd.hpp"

namespace spool::deferred {
namespace {

Window rows_as_window(const Place& place, int64_t rows, int64_t width) {
  return {place, {rows, width}, {place.stride, place.repeated ? 0 : 1}};
}

/// Where in its buffer each element of the window is.
Tensor positions_of(const Window& window) {
  Tensor positions = full({}, window.start.offset, DType::Int64);
  for (size_t dim = 0; dim < window.shape.size(); ++dim)
    positions = unsqueeze(positions, -1) + arange(window.shape[dim]) * window.strides[dim];
  return reshape(positions, {window.shape.product()});
}

class ComposedRun {
 public:
  ComposedRun(const Program& program, const std::vector<Tensor>& inputs) : program_(program) {
    for (size_t i = 0; i < values_.size(); ++i) {
      const Buffer& buffer = program.buffers[i];
      if (buffer.input >= 0) values_[i] = inputs[buffer.input];
    }
  }

  std::vector<Tensor> run() {
    for (const Instruction& op : program_.instructions) {
      const Tensor value = value_of(op);
      if (value.numel() == program_.buffers[op.result.buffer].numel) {
        values_[op.result.buffer] = value;
        continue;
      }
      Pieces& pieces = pieces_[op.result.buffer];
      pieces.values.push_back(flatten(value));
      pieces.positions.push_back(positions_of(rows_as_window(op.result, op.rows, op.width)));
    }
    std::vector<Tensor> outputs;
    outputs.reserve(program_.outputs.size());
    for (const Window& output : program_.outputs) outputs.push_back(read(output));
    return outputs;
  }

 private:
  /// Those of a `cat`.
  struct Pieces {
    std::vector<Tensor> values;
    std::vector<Tensor> positions;
  };

  Tensor value_of(const Instruction& op) {
    const auto operand = [&](const Place& place) {
      return read(rows_as_window(place, op.rows, op.width));
    };
    if (op.kind == Instruction::Kind::Elementwise) {
      if (const auto* unary = std::get_if<UnaryOp>(&op.rule->op))
        return (*unary)(operand(op.first));
      return std::get<BinaryOp>(op.rule->op)(operand(op.first), operand(op.second));
    }
    if (op.kind == Instruction::Kind::Product) {
      const Weight& weight = program_.weights[op.index];
      Tensor& matrix = matrices_[op.index];
      if (!matrix.defined()) matrix = transpose(read(weight.matrix), 0, weight.transposed ? 0 : 1);
      return linear(operand(op.first), matrix, read({weight.bias, {weight.columns()}, {1}}));
    }
    const Call& call = program_.calls[op.index];
    std::vector<Tensor> arguments;
    arguments.reserve(call.arguments.size());
    for (const Window& window : call.arguments) arguments.push_back(read(window));
    return call.redo(arguments);
  }

  Tensor read(const Window& window) {
    const Place& start = window.start;
    if (start.buffer < 0) return {};
    const Buffer& buffer = program_.buffers[start.buffer];
    if (buffer.version && buffer.input < 0) {
      require(impl(buffer.tensor).storage->version == buffer.version,
              "grad: a tensor of shape {} that batched or a compiled scan read has been written to "
              "since, and create_graph needs it as it was",
              impl(buffer.tensor).shape);
      return raw::view(buffer.tensor, {window.shape, window.strides, start.offset});
    }
    Tensor& whole = values_[start.buffer];
    if (!whole.defined()) {
      const Pieces& pieces = pieces_.at(start.buffer);
      whole = index_copy(zeros({buffer.numel}, buffer.dtype), 0, cat(pieces.positions),
                         cat(pieces.values));
    }
    const Tensor all = start.flows ? whole : whole.detach();
    if (window.strides != row_major_strides(window.shape))
      return reshape(index_select(flatten(all), 0, positions_of(window)), window.shape);
    const int64_t count = window.shape.product();
    return reshape(
        count == buffer.numel ? all : slice(flatten(all), 0, start.offset, start.offset + count),
        window.shape);
  }

  const Program& program_;
  /// Each buffer's elements, in any shape.
  std::vector<Tensor> values_ = std::vector<Tensor>(program_.buffers.size());
  std::vector<Tensor> matrices_ = std::vector<Tensor>(program_.weights.size());
  std::map<int32_t, Pieces> pieces_;
};

}  // namespace

std::vector<Tensor> run_composed(const Program& program, const std::vector<Tensor>& inputs) {
  return ComposedRun(program, inputs).run();
}

}  // namespace spool::deferred
