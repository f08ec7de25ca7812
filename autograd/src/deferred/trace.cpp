// How an op that is put off becomes instructions.
#include "deferred/region.hpp"
#include "spool/autograd.hpp"
#include "tape/seams.hpp"

namespace spool::deferred {
namespace {

bool flows_to(const Tensor& x) { return modes.grad_enabled && peek(x).requires_grad; }

/// Whether the rules' kernels can work on it.
bool has_floats(const TensorImpl& t) { return is_floating(t.dtype) && t.numel > 0; }

/// Equal for the handles to one tensor that requires a gradient.
const Output* origin_of(const TensorImpl& t) { return &t.history.entry->outputs[t.history.output]; }

int64_t width_of(const Dims& shape) { return shape.empty() ? 1 : shape.back(); }

class Tracer {
 public:
  /// A tensor's first element, and its strides in that buffer.
  struct Source {
    Place start;
    const TensorImpl* layout;
  };

  Source locate(const Tensor& x) {
    const bool flows = flows_to(x);
    if (const TensorImpl& t = peek(x); t.promise == &region_) {
      Trace::Ticket& ticket = trace_.tickets[t.ticket];
      ticket.used = ticket.used || flows;
      return {{ticket.buffer, flows, false, ticket.offset}, &t};
    }
    const TensorImpl& t = impl(x);
    if (!t.storage->awaited && !t.storage->awaited.exchange(true))
      trace_.bytes += t.storage->bytes();
    if (!flows) return {{given(x)}, &t};

    const auto [found, is_new] = trace_.inputs.try_emplace(origin_of(t));
    if (is_new) {
      found->second = given(raw::contiguous(x));  // its gradient is laid out as it is
      buffers_.back().input = static_cast<int32_t>(program_.inputs.size());
      program_.inputs.push_back(kept(x));
    }
    return {{found->second, true}, &impl(buffers_[found->second].tensor)};
  }

  Window window(const Tensor& x) {
    if (!x.defined()) return {};
    const Source source = locate(x);
    return {source.start, source.layout->shape, source.layout->strides};
  }

  /// `x` broadcast to `shape`, if a kernel can read it so, and can add to its gradient.
  std::optional<Place> rows(const Tensor& x, const Dims& shape, bool may_repeat = false) {
    auto [place, layout] = locate(x);
    if (layout->contiguous && layout->shape == shape) {
      place.stride = width_of(shape);
      return place;
    }
    const auto run = raw::as_rows(layout->shape, layout->strides, shape);
    if (!run || (run->repeated && (place.flows || !may_repeat))) return std::nullopt;
    place.repeated = run->repeated;
    place.stride = run->stride;
    return place;
  }

  Place new_result(const Dims& shape, DType dtype, bool flows) {
    trace_.bytes += buffers_.emplace_back(Buffer{shape.product(), dtype}).bytes();
    return {last_buffer(), flows && is_floating(dtype), false, 0, width_of(shape)};
  }

  /// Notes that `op` reads `place`, and whether its derivative does too.
  void read(Instruction& op, const Place& place, bool again) {
    if (place.buffer < 0) return;
    Buffer& buffer = buffers_[place.buffer];
    ++buffer.readers;
    buffer.kept = buffer.kept || again;
    op.level = std::max(op.level, buffer.level);
  }

  void emit(const Instruction& op) {
    int32_t& level = buffers_[op.result.buffer].level;
    level = std::max(level, op.level);
    program_.instructions.push_back(op);
  }

  void emit(const Rule& rule, const Dims& shape, const Place& result, const Place& first,
            const Place& second = {}) {
    const auto is_factor = [&](Rule::Factor factor) {
      return (first.flows && rule.first.factor == factor) ||
             (second.flows && rule.second && rule.second->factor == factor);
    };
    const int64_t width = width_of(shape);
    int64_t rows = 1;
    for (size_t dim = 0; dim + 1 < shape.size(); ++dim) rows *= shape[dim];
    Instruction op{.kind = Instruction::Kind::Elementwise,
                   .rule = &rule,
                   .rows = rows,
                   .width = width,
                   .result = result,
                   .first = first,
                   .second = second};
    read(op, first, is_factor(Rule::Factor::First));
    read(op, second, is_factor(Rule::Factor::Second));
    buffers_[result.buffer].kept = is_factor(Rule::Factor::Result);
    emit(op);
  }

  /// The number of this right side, which is the same for every product that shares it.
  size_t weight(const Tensor& matrix, bool transposed, const Tensor& bias) {
    const auto [matrix_buffer, matrix_start] = identity_of(matrix);
    const auto [bias_buffer, bias_start] = identity_of(bias);
    const TensorImpl& t = peek(matrix);
    const auto [found, is_new] = trace_.weights.try_emplace(
        {matrix_start, matrix_buffer, bias_start, bias_buffer, t.shape[0], t.shape[1], t.strides[0],
         t.strides[1], transposed ? 1 : 0},
        program_.weights.size());
    if (is_new) program_.weights.push_back({window(matrix), transposed, window(bias).start});
    return found->second;
  }

  /// A tensor that awaits the elements at `start`.
  Tensor promise(const Place& start, const Dims& shape, const Dims* strides = nullptr) {
    trace_.tickets.push_back({start.buffer, false, start.offset});
    Tensor result(make_recycled<TensorImpl>(region_, shape, strides, buffers_[start.buffer].dtype));
    peek(result).requires_grad = start.flows;
    return result;
  }

  Tensor call(OpName name, std::span<const detail::Borrowed> inputs, const Dims& shape, DType dtype,
              Redo redo) {
    Call call{name.text, std::move(redo), {}};
    call.arguments.reserve(inputs.size());
    bool flows = false;
    for (const Tensor& input : inputs)
      flows = call.arguments.emplace_back(window(input)).start.flows || flows;
    Instruction op{.kind = Instruction::Kind::Call,
                   .index = program_.calls.size(),
                   .result = new_result(shape, dtype, flows)};
    for (const Window& argument : call.arguments) read(op, argument.start, op.result.flows);
    program_.calls.push_back(std::move(call));
    emit(op);
    return promise(op.result, shape);
  }

  const Weight& weight(size_t index) const { return program_.weights[index]; }

 private:
  int32_t last_buffer() const { return static_cast<int32_t>(buffers_.size()) - 1; }

  int32_t given(const Tensor& x) {
    const Tensor elements(make_recycled<TensorImpl>(impl(x), TensorImpl::ForTape{}));
    TensorImpl& t = impl(elements);
    t.history = {};
    t.requires_grad = false;
    buffers_.push_back({.numel = t.numel,
                        .dtype = t.dtype,
                        .data = t.data,
                        .tensor = elements,
                        .version = t.storage->version});
    return last_buffer();
  }

  /// Equal for tensors that start at the same element and send their gradients the same way.
  std::pair<int64_t, int64_t> identity_of(const Tensor& x) {
    if (!x.defined()) return {-1, 0};
    if (peek(x).promise == &region_) {
      const Place start = locate(x).start;
      return {2 * int64_t{start.buffer} + (start.flows ? 1 : 0), start.offset};
    }
    if (flows_to(x)) return {-2, reinterpret_cast<intptr_t>(origin_of(impl(x)))};
    return {-3, reinterpret_cast<intptr_t>(impl(x).data)};
  }

  detail::Region& region_ = *modes.region;
  Trace& trace_ = region_.trace;
  Program& program_ = trace_.program;
  List<Buffer>& buffers_ = program_.buffers;
};

}  // namespace

// An op on plain constants runs at once, so that masks and indices can be read at no cost.
bool gains_by_waiting(const Tensor& input) {
  return input.defined() && (is_pending(input) || flows_to(input));
}

// A program gives each input a whole gradient, which one row of a large table must not cost.
bool gains_by_waiting(const Tensor& input, const raw::View& part) {
  const TensorImpl& t = peek(input);
  if (t.promise == modes.region) return true;
  return flows_to(input) && t.contiguous &&
         t.numel <= std::max<int64_t>(8 * part.shape.product(), 1 << 14);
}

Tensor defer(OpName name, UnaryOp op, const Tensor& x) {
  Tracer tracer;
  const TensorImpl& t = peek(x);
  const std::array<detail::Borrowed, 1> inputs{x};
  if (const Rule* rule = rule_for(op); rule != nullptr && has_floats(t)) {
    if (const auto operand = tracer.rows(x, t.shape)) {
      const Place result = tracer.new_result(t.shape, t.dtype, operand->flows);
      tracer.emit(*rule, t.shape, result, *operand);
      return tracer.promise(result, t.shape);
    }
  }
  return tracer.call(name, inputs, t.shape, std::max(t.dtype, DType::Float32),
                     [op](Arguments given) { return op(given[0]); });
}

Tensor defer(OpName name, BinaryOp op, const Tensor& a, const Tensor& b) {
  Tracer tracer;
  const TensorImpl& t = peek(a);
  const Dims shape =
      t.shape == peek(b).shape ? t.shape : raw::broadcast_shape(name.text, t.shape, peek(b).shape);
  const std::array<detail::Borrowed, 2> inputs{a, b};
  if (const Rule* rule = rule_for(op); rule != nullptr && has_floats(t) && has_floats(peek(b))) {
    const auto first = tracer.rows(a, shape, true);
    const auto second = tracer.rows(b, shape, true);
    if (first && second && (rule->second || !second->flows)) {
      const Place result = tracer.new_result(shape, t.dtype, first->flows || second->flows);
      tracer.emit(*rule, shape, result, *first, *second);
      return tracer.promise(result, shape);
    }
  }
  return tracer.call(name, inputs, shape, t.dtype,
                     [op](Arguments given) { return op(given[0], given[1]); });
}

Tensor defer(OpName name, Inputs inputs, const Dims& shape, DType dtype, Redo redo) {
  return Tracer().call(name, inputs, shape, dtype, std::move(redo));
}

Tensor defer(const Tensor& x, const raw::View& part) {
  Tracer tracer;
  Place start = tracer.locate(x).start;
  start.offset += part.offset;
  ++modes.region->trace.views;
  Tensor view = tracer.promise(start, part.shape, &part.strides);
  // `+=` finds a tensor's views through its storage. One that is put off gets a stand-in for that.
  std::shared_ptr<Storage>& storage = peek(x).storage;
  if (!storage) storage = make_recycled<Storage>(0);
  peek(view).storage = storage;
  return view;
}

Tensor product(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias) {
  const TensorImpl& left = peek(x);
  const TensorImpl& right = peek(matrix);
  if (left.numel == 0 || right.numel == 0) {
    const AtOnce at_once;
    return transposed ? linear(x, matrix, bias) : matmul(x, matrix);
  }
  if (!raw::as_matrix(right.shape, right.strides))
    return product(x, matrix.clone(), transposed, bias);
  if (bias.defined() && !bias.is_contiguous()) return product(x, matrix, transposed, bias.clone());
  Tracer tracer;
  const std::optional<Place> rows = tracer.rows(x, left.shape);
  if (!rows) return product(x.clone(), matrix, transposed, bias);

  const int64_t depth = left.shape.back();
  Instruction op{.kind = Instruction::Kind::Product,
                 .index = tracer.weight(matrix, transposed, bias),
                 .rows = left.numel / depth,
                 .width = depth,
                 .first = *rows};
  const Weight& weight = tracer.weight(op.index);
  const Dims shape = left.shape.with(left.shape.size() - 1, weight.columns());
  op.result = tracer.new_result(shape, left.dtype,
                                rows->flows || weight.matrix.start.flows || weight.bias.flows);
  tracer.read(op, *rows, weight.matrix.start.flows);
  tracer.read(op, weight.matrix.start, rows->flows);
  tracer.read(op, weight.bias, false);
  ++op.level;
  tracer.emit(op);
  return tracer.promise(op.result, shape);
}

Tensor join(OpName name, Arguments parts, const Dims& shape, size_t dim, Redo redo) {
  Tracer tracer;
  const std::vector<detail::Borrowed> inputs(parts.begin(), parts.end());
  const DType dtype = parts[0].dtype();
  const Dims strides = row_major_strides(shape);
  struct Piece {
    const Dims& shape;
    Place from;
    int64_t offset;
    int64_t stride;
  };
  std::vector<Piece> pieces;
  int64_t offset = 0;
  bool flows = false;
  for (const Tensor& part : parts) {
    const TensorImpl& t = peek(part);
    const auto from = tracer.rows(part, t.shape);
    const auto to = raw::as_rows(t.shape, strides, t.shape);
    if (!has_floats(t) || !from || !to)
      return tracer.call(name, inputs, shape, dtype, std::move(redo));
    pieces.push_back({t.shape, *from, offset, to->stride});
    if (!shape.empty()) offset += t.shape[dim] * strides[dim];
    flows = flows || from->flows;
  }
  const Place result = tracer.new_result(shape, dtype, flows);
  for (const Piece& piece : pieces) {
    tracer.emit(copy_rule, piece.shape, {result.buffer, flows, false, piece.offset, piece.stride},
                piece.from);
  }
  return tracer.promise(result, shape);
}

}  // namespace spool::deferred
