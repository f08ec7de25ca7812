#include "spool/autograd/checkpoint.hpp"

#include <algorithm>

#include "spool/autograd/creation.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "spool/autograd/random.hpp"
#include "tape/entry.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

/// What a stretch of tape takes from outside itself.
struct Border {
  /// One for each edge out of the stretch. They have a shape and a history, but no elements to
  /// speak of.
  std::vector<Tensor> stand_ins;
  /// The outside tensors that it saved, which must not change before it runs again.
  std::vector<Tensor> reads;
};

Border border_of(const std::vector<Tensor>& outputs, uint64_t start) {
  Border border;
  const auto is_outside = [&](const Edge& edge) {
    return edge.entry && (edge.entry->is_leaf || edge.entry->position < start);
  };
  const auto among = [](const std::vector<Tensor>& tensors, const Edge& edge) {
    return std::any_of(tensors.begin(), tensors.end(),
                       [&](const Tensor& t) { return impl(t).history == edge; });
  };
  const auto cross = [&](const Edge& edge) {
    if (!is_outside(edge) || among(border.stand_ins, edge)) return;
    const Output& source = edge.entry->outputs[edge.output];
    set_history(border.stand_ins.emplace_back(raw::expand(empty({}, source.dtype), source.shape)),
                edge);
  };

  std::vector<Edge> roots;
  for (const Tensor& output : outputs) cross(roots.emplace_back(edge_of(output)));
  for (const std::shared_ptr<Entry>& entry : entries_behind(roots, start)) {
    if (entry->position < start) continue;
    for (const Input& input : entry->inputs) cross(input.edge);
    for (const Saved& saved : entry->saved) {
      if (!saved.tensor.defined()) continue;
      const Edge& edge = impl(saved.tensor).history;
      if (is_outside(edge) && !among(border.reads, edge)) border.reads.push_back(saved.tensor);
    }
  }
  return border;
}

/// Runs `f` on a private copy of `draws`, which no other thread can advance, and returns that copy.
std::pair<std::vector<Tensor>, Generator> run_with(const Generator& draws, const TensorFunction& f,
                                                   const std::vector<Tensor>& inputs) {
  const GeneratorScope scope(draws);
  std::vector<Tensor> outputs = f(inputs);
  return {std::move(outputs), current_generator()};
}

}  // namespace

std::vector<Tensor> detail::checkpoint(const TensorFunction& f, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return f(inputs);
  // This run is recorded only to learn what `f` depends on. Its entries go when `outputs` does.
  const Generator draws = current_generator();
  const uint64_t start = next_position();
  const auto [outputs, advanced] = run_with(draws, f, inputs);
  current_generator() = advanced;
  const Border border = border_of(outputs, start);

  Primitive op("checkpoint", border.stand_ins);
  for (size_t i = 0; i < border.stand_ins.size(); ++i) op.save({});  // `through` reads inputs here
  for (const Tensor& input : inputs) op.save(input);
  for (const Tensor& read : border.reads) op.save(read);
  return op.record_all(outputs, [f, draws, count = inputs.size()](const Backward& b) {
    std::vector<Tensor> saved;
    while (saved.size() < count) saved.push_back(b.saved(b.inputs() + saved.size()));
    return b.through(
        [&](const std::vector<Tensor>& /*stand_ins*/) { return run_with(draws, f, saved).first; });
  });
}

}  // namespace spool
