#pragma once

#include "deferred/rules.hpp"

// The ops that were put off, as instructions over flat arrays. A view is no instruction: it is
// another way to address an array.
namespace spool::deferred {

/// For what there is one of for each op. malloc would take fresh pages for these in every batch.
template <class T>
using List = std::vector<T, kernels::BlockAllocator<T>>;

/// An array that the program is given, or computes.
struct Buffer {
  int64_t bytes() const { return numel * element_size(dtype); }

  int64_t numel;
  DType dtype;
  /// Whether backward reads it.
  bool kept = false;
  /// How many products lie on the longest way to it. `schedule` may make that later.
  int32_t level = 0;
  /// The reads that are still to come, after which its memory is used again.
  int32_t readers = 0;
  /// Its number among the program's inputs, if it is one.
  int32_t input = -1;
  /// The results of a joined product lie in the first one's memory. This is that buffer, or -1.
  int32_t host = -1;
  std::byte* data = nullptr;
  /// Set if the elements are a tensor's: an input's, a constant's, or those that a call gave.
  Tensor tensor{};
  /// Of that tensor's storage, when the program was given it.
  std::optional<uint64_t> version{};
};

/// Rows within a buffer, in the way of `kernels::Run`.
struct Place {
  int32_t buffer = -1;
  /// Whether a gradient flows here.
  bool flows = false;
  bool repeated = false;
  int64_t offset = 0;
  int64_t stride = 0;
};

/// Any view of a buffer; or of none, for an optional argument.
struct Window {
  Place start;
  Dims shape;
  Dims strides;
};

/// The right side of some products.
struct Weight {
  int64_t columns() const { return matrix.shape[transposed ? 0 : 1]; }

  Window matrix;
  bool transposed;
  Place bias;
  /// Where its first product comes in the schedule.
  size_t first_step = SIZE_MAX;
};

/// An op that has no rule, and so runs as usual.
struct Call {
  const char* name;
  Redo redo;
  std::vector<Window> arguments;
  /// What it recorded. Each edge's `output` is the number of an argument.
  std::shared_ptr<Entry> entry{};
};

struct Instruction {
  enum class Kind : uint8_t { Elementwise, Product, Call };

  Kind kind;
  /// Whether it is the first to write to its result. Only a `cat` has several.
  bool allocates = false;
  int32_t level = 0;
  /// The number of its Weight or Call.
  size_t index = 0;
  const Rule* rule = nullptr;
  /// The size of the operands.
  int64_t rows = 0;
  int64_t width = 0;
  Place result{};
  Place first{};
  Place second{};
};

/// One instruction, or products that run as one.
using Step = std::span<Instruction* const>;

struct Program {
  kernels::Run rows_at(const Place& place) const {
    if (place.buffer < 0) return {};
    const Buffer& buffer = buffers[place.buffer];
    return {kernels::In{buffer.data}.plus(place.offset, buffer.dtype), place.repeated,
            place.stride};
  }
  /// Calls `f` with each place that `op` reads.
  template <class F>
  void for_each_operand(const Instruction& op, const F& f) const {
    const auto visit = [&](const Place& place) {
      if (place.buffer >= 0) f(place);
    };
    visit(op.first);
    visit(op.second);
    if (op.kind == Instruction::Kind::Product) {
      visit(weights[op.index].matrix.start);
      visit(weights[op.index].bias);
    } else if (op.kind == Instruction::Kind::Call) {
      for (const Window& argument : calls[op.index].arguments) visit(argument.start);
    }
  }
  /// Fetches what the steps after number `step` will need; with a `direction` of -1, those before.
  void look_ahead(size_t step, int direction) const;
  /// A tensor over memory that the program looks after. `base` is the start of the window's buffer.
  Tensor tensor_at(const Window& window, std::byte* base) const;
  /// Copies the left sides of a step's products to `rows`, one after another.
  void gather(Step step, kernels::Out rows) const;
  /// `result = rows × matrix`, with the weight's matrix as forward reads it, or the other way
  /// round.
  void multiply(const Weight& weight, bool forward, kernels::In rows, int64_t count,
                kernels::Out result) const;

  List<Buffer> buffers;
  List<Instruction> instructions;
  std::vector<Weight> weights;
  std::vector<Call> calls;
  /// The tensors that it was given and that gradients flow to.
  std::vector<Tensor> inputs;
  /// The results that are still wanted and that gradients flow from.
  std::vector<Window> outputs;

  List<Instruction*> order;
  List<Step> steps;
  /// The memory of the computed buffers that are kept.
  Tensor kept;
};

int64_t rows_in(Step step);

/// Sets `order` and `steps`.
void schedule(Program& program);
/// Returns the elements of the `wanted` buffers, each as a tensor.
std::vector<Tensor> run_forward(Program& program, std::span<const int32_t> wanted);
Gradients run_backward(const Program& program, const Backward& backward);
/// The twin: the outputs from these inputs, by ordinary ops.
std::vector<Tensor> run_composed(const Program& program, const std::vector<Tensor>& inputs);

}  // namespace spool::deferred
