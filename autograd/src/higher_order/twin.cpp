// A derivative that runs its op again, in simple ops, and differentiates those.
#include "higher_order/twin.hpp"

#include <set>

#include "higher_order/gradients.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "tensor/modes.hpp"

namespace spool {
namespace {

/// While it lives, `through` hands this entry's twin to the visitor, and differentiates nothing.
struct TwinVisit {
  static inline thread_local const TwinVisit* current = nullptr;
  const Entry* entry;
  const TwinVisitor& visit;
  const TwinVisit* const outer = std::exchange(current, this);
  ~TwinVisit() { current = outer; }
};

}  // namespace

void visit_twin(const std::shared_ptr<Entry>& entry, std::vector<Tensor> gradients,
                const TwinVisitor& visit) {
  if (entry->differentiable_once) return;
  std::vector<uint8_t> needed;
  for (const Input& input : entry->inputs) needed.push_back(input.edge.entry ? 1 : 0);
  const EnableGrad recording;
  bool has_twin = false;
  const TwinVisitor noting = [&](const std::function<std::vector<Tensor>()>& run) {
    has_twin = true;
    visit(run);
  };
  const TwinVisit visiting{entry.get(), noting};
  try {
    entry->op->derivative(Backward(entry, gradients, needed, true));
  } catch (const Error&) {
    if (has_twin) throw;  // otherwise the derivative just cannot be recorded
  }
}

namespace {

Gradients differentiate_twin(const Backward& b, const std::function<std::vector<Tensor>()>& twin) {
  const Entry& entry = *b.entry();
  const bool create_graph = is_grad_enabled();
  const ModesScope recording({.observers = modes.observers});
  if (TwinVisit::current != nullptr && TwinVisit::current->entry == &entry) {
    TwinVisit::current->visit(twin);
    return Gradients(b.inputs());
  }

  Pass pass{.floor = next_position(), .retain_graph = create_graph, .create_graph = create_graph};
  std::set<std::pair<const Entry*, size_t>> targeted;
  for (size_t i = 0; i < b.inputs(); ++i) {
    // A tensor that was passed twice gets its whole gradient once.
    const Edge& edge = entry.inputs[i].edge;
    const bool is_target = b.needs(i) && targeted.emplace(edge.entry.get(), edge.output).second;
    pass.targets.push_back(is_target ? edge : Edge{});
  }
  const std::vector<Tensor> outputs = twin();
  require(outputs.size() == entry.outputs.size(),
          "{}: the op gave {} outputs, but {} when it was run again", entry.name,
          entry.outputs.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!b.has_grad(i) || !outputs[i].requires_grad()) continue;
    const Tensor& seed = b.grad(i);
    require(outputs[i].shape() == seed.shape() && outputs[i].dtype() == seed.dtype(),
            "{}: output {} was {} {}, but {} {} when the op was run again", entry.name, i,
            seed.dtype(), seed.shape(), outputs[i].dtype(), outputs[i].shape());
    pass.add_root(entry.name, outputs[i], seed);
  }
  const std::vector<Tensor> gradients = gradients_at_targets(std::move(pass));
  return {gradients.begin(), gradients.end()};
}

}  // namespace

Gradients Backward::through(
    const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& twin) const {
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < inputs(); ++i) {
    arguments.push_back(i < entry_->saved.size() ? entry_->saved[i].tensor : Tensor{});
    require(!needs(i) || !arguments[i].defined() ||
                impl(arguments[i]).history == entry_->inputs[i].edge,
            "{}: through() needs the op to save its inputs first and in order, but saved tensor {} "
            "is not input {}",
            entry_->name, i, i);
  }
  return differentiate_twin(*this, [&] { return twin(arguments); });
}

}  // namespace spool
