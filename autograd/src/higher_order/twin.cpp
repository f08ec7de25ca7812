// A derivative that runs its op again, in simple ops, and differentiates those.
#include "higher_order/twin.hpp"

#include <set>

#include "spool/autograd/grad_mode.hpp"
#include "tape/backward.hpp"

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
    entry->derivative(Backward(entry, gradients, needed, true));
  } catch (const Error&) {
    if (has_twin) throw;  // otherwise the derivative just cannot be recorded
  }
}

Gradients Backward::through(
    const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& twin) const {
  const bool create_graph = is_grad_enabled();
  const ModesScope recording({.observers = modes.observers, .region = modes.region});
  Pass pass{.floor = next_position(), .retain_graph = create_graph, .create_graph = create_graph};
  std::vector<Tensor> arguments;
  std::set<std::pair<const Entry*, size_t>> targeted;
  for (size_t i = 0; i < inputs(); ++i) {
    arguments.push_back(i < entry_->saved.size() ? entry_->saved[i].tensor : Tensor{});
    const Edge& edge = entry_->inputs[i].edge;
    require(!needs(i) || !arguments[i].defined() || impl(arguments[i]).history == edge,
            "{}: through() needs the op to save its inputs first and in order, but saved tensor {} "
            "is not input {}",
            entry_->name, i, i);
    // A tensor that was passed twice gets its whole gradient once.
    const bool is_target = needs(i) && targeted.emplace(edge.entry.get(), edge.output).second;
    pass.targets.push_back(is_target ? edge : Edge{});
  }

  if (TwinVisit::current != nullptr && TwinVisit::current->entry == entry_.get()) {
    TwinVisit::current->visit([&] { return twin(arguments); });
    return Gradients(inputs());
  }
  const std::vector<Tensor> outputs = twin(arguments);
  require(outputs.size() == gradients_.size(),
          "{}: the op gave {} outputs, but {} when it was run again", entry_->name,
          gradients_.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!has_grad(i) || !outputs[i].requires_grad()) continue;
    require(outputs[i].shape() == grad(i).shape() && outputs[i].dtype() == grad(i).dtype(),
            "{}: output {} was {} {}, but {} {} when the op was run again", entry_->name, i,
            grad(i).dtype(), grad(i).shape(), outputs[i].dtype(), outputs[i].shape());
    pass.roots.push_back(edge_of(outputs[i]));
    pass.seeds.push_back(grad(i));
  }
  const std::vector<Tensor> gradients = run_backward(pass);
  return {gradients.begin(), gradients.end()};
}

}  // namespace spool
