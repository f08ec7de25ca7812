// Running a program forward.
#include <cstring>

#include "deferred/arena.hpp"
#include "deferred/program.hpp"
#include "spool/autograd/creation.hpp"

namespace spool::deferred {
namespace {

class ForwardRun {
 public:
  explicit ForwardRun(Program& program) : program_(program), buffers_(program.buffers) {}

  std::vector<Tensor> run(std::span<const int32_t> wanted) {
    for (const int32_t buffer : wanted) ++buffers_[buffer].readers;
    lay_out();
    for (size_t i = 0; i < program_.steps.size(); ++i) {
      const Step step = program_.steps[i];
      program_.look_ahead(i, 1);
      switch (step[0]->kind) {
        case Instruction::Kind::Elementwise: elementwise(*step[0]); break;
        case Instruction::Kind::Product: product(step); break;
        case Instruction::Kind::Call: call(*step[0]); break;
      }
      for (const Instruction* op : step)
        program_.for_each_operand(*op, [&](const Place& place) { done_with(place); });
    }
    std::vector<Tensor> results;
    results.reserve(wanted.size());
    for (const int32_t buffer : wanted) results.push_back(elements_of(buffers_[buffer]));
    return results;
  }

 private:
  static int64_t whole_lines(int64_t bytes) { return (bytes + 63) / 64 * 64; }

  /// Makes each joined product's first result the host of the rest, and allocates all that is kept.
  void lay_out() {
    int64_t kept_bytes = 0;
    for (const Step step : program_.steps) {
      if (step[0]->kind == Instruction::Kind::Call) continue;
      const int32_t first = step[0]->result.buffer;
      Buffer& host = buffers_[first];
      if (std::exchange(host.host, first) == first) continue;
      step[0]->allocates = true;
      extents_[first] = host.bytes();
      for (Instruction* product : step.subspan(1)) {
        Buffer& guest = buffers_[product->result.buffer];
        product->allocates = true;
        guest.host = first;
        host.kept = host.kept || guest.kept;
        host.readers += guest.readers;
        extents_[first] += guest.bytes();
      }
      if (host.kept) kept_bytes += whole_lines(extents_[first]);
    }
    program_.kept = empty({kept_bytes}, DType::Bool);
    impl(program_.kept).storage->opaque = true;
    next_kept_ = impl(program_.kept).data;
  }

  std::byte* allocate(int32_t index) {
    Buffer& buffer = buffers_[index];
    if (!buffer.kept) return buffer.data = arena_.take(extents_[index]);
    return buffer.data = std::exchange(next_kept_, next_kept_ + whole_lines(extents_[index]));
  }

  void done_with(const Place& place) {
    if (buffers_[place.buffer].version) return;
    const int32_t host = buffers_[place.buffer].host;
    Buffer& buffer = buffers_[host >= 0 ? host : place.buffer];
    if (--buffer.readers > 0 || buffer.kept) return;
    if (host >= 0) arena_.give_back(buffer.data, extents_[host]);
    buffer.tensor = {};
  }

  void elementwise(const Instruction& op) {
    const Buffer& result = buffers_[op.result.buffer];
    if (op.allocates) allocate(op.result.buffer);
    apply(op.rule->kernel, result.dtype, program_.rows_at(op.first), program_.rows_at(op.second),
          {kernels::Out{result.data}.plus(op.result.offset, result.dtype), op.rows, op.width,
           op.result.stride});
  }

  void product(Step step) {
    const Instruction& first = *step[0];
    const Weight& weight = program_.weights[first.index];
    const int64_t rows = rows_in(step);
    std::byte* const result = allocate(first.result.buffer);
    if (step.size() == 1 && first.first.stride == first.width) {
      program_.multiply(weight, true, program_.rows_at(first.first).data, rows, {result});
    } else {
      const int64_t bytes = rows * first.width * element_size(buffers_[first.result.buffer].dtype);
      std::byte* const left = arena_.take(bytes);
      program_.gather(step, {left});
      program_.multiply(weight, true, {left}, rows, {result});
      arena_.give_back(left, bytes);
    }
    for (std::byte* next = result; const Instruction* product : step) {
      Buffer& buffer = buffers_[product->result.buffer];
      buffer.data = std::exchange(next, next + buffer.bytes());
    }
  }

  void call(Instruction& op) {
    Call& call = program_.calls[op.index];
    arguments_.clear();
    for (const Window& window : call.arguments) {
      const Place& start = window.start;
      arguments_.push_back(
          start.buffer < 0 ? Tensor{} : program_.tensor_at(window, buffers_[start.buffer].data));
      if (start.flows) set_history(arguments_.back(), {stand_in_, arguments_.size() - 1});
    }
    const ModesScope recording({.grad_enabled = op.result.flows});
    const Tensor value = call.redo(arguments_);
    call.entry = impl(value).history.entry;

    Buffer& result = buffers_[op.result.buffer];
    result.tensor = raw::alias(raw::contiguous(value));
    result.data = impl(result.tensor).data;
    op.allocates = true;
  }

  /// A copy, so that a result neither holds the program's memory nor can change it.
  static Tensor elements_of(const Buffer& buffer) {
    if (buffer.version) return buffer.tensor;
    Tensor copy = empty({buffer.numel}, buffer.dtype);
    std::memcpy(impl(copy).data, buffer.data, static_cast<size_t>(buffer.bytes()));
    return copy;
  }

  Program& program_;
  List<Buffer>& buffers_;
  /// Each host's bytes, with its guests'.
  List<int64_t> extents_ = List<int64_t>(buffers_.size());
  Arena arena_;
  std::byte* next_kept_ = nullptr;
  std::vector<Tensor> arguments_;
  /// What a call takes for its arguments' history.
  std::shared_ptr<Entry> stand_in_ = std::make_shared<Entry>("argument");
};

}  // namespace

std::vector<Tensor> run_forward(Program& program, std::span<const int32_t> wanted) {
  return ForwardRun(program).run(wanted);
}

}  // namespace spool::deferred
