// Replay: backward is one reverse loop over the entries that the roots depend on.
#include "tape/engine.hpp"

#include <algorithm>

#include "tape/accumulate.hpp"
#include "tape/audience.hpp"
#include "tape/listeners.hpp"
#include "tape/thread_state.hpp"

namespace spool {
namespace {

[[noreturn]] void throw_spent(const Entry& entry) {
  fail(
      "backward: an earlier pass has already freed the entry of {}. Give that pass "
      ".retain_graph = true, or detach() what you carry from one batch to the next",
      entry.name);
}

class Replay {
 public:
  explicit Replay(const Pass& pass) : pass_(pass), stretch_(pass.roots, pass.floor) {
    size_t slots = 0;
    steps_.reserve(stretch_.stops.size());
    for (const auto& [entry, entered] : stretch_.stops) {
      steps_.push_back({.position = entry->position, .first_slot = slots});
      slots += entry->outputs.size();
    }
    slots_.resize(slots);
    plan();
  }

  std::vector<Tensor> run() {
    const GradMode mode(pass_.create_graph);
    no_grad_scope = 0;  // until `mode` ends
    for (size_t i = 0; i < pass_.roots.size(); ++i) {
      send(pass_.roots[i], pass_.seeds[i], steps_.size());
    }
    for (size_t i = steps_.size(); i-- > 0 && steps_[i].position >= pass_.floor; stretch_.pop()) {
      const std::shared_ptr<Entry>& entry = stretch_.stops.back().entry;
      const std::span<Tensor> gradients(slots_.data() + steps_[i].first_slot,
                                        entry->outputs.size());
      if (steps_[i].runs && !pass_.retain_graph && !entry->spend()) throw_spent(*entry);
      notify_listeners(*entry, gradients, pass_.targets.empty());
      if (steps_[i].runs) differentiate(entry, gradients, i);
      if (!steps_[i].is_target) std::fill(gradients.begin(), gradients.end(), Tensor{});
    }
    return results();
  }

 private:
  struct Step {
    uint64_t position;
    size_t first_slot;
    bool is_target = false;
    /// Whether the derivative has to run: it does if it leads to a target.
    bool runs = false;
  };

  /// The index of an edge's entry, looking only before index `end`; or `end`, if it is not there.
  size_t find(const Edge& edge, size_t end) const {
    if (!edge.entry) return end;
    const uint64_t position = edge.entry->position;
    if (end > 0 && steps_[end - 1].position == position) return end - 1;
    const auto found =
        std::lower_bound(steps_.data(), steps_.data() + end, position,
                         [](const Step& step, uint64_t p) { return step.position < p; });
    return found != steps_.data() + end && found->position == position
               ? static_cast<size_t>(found - steps_.data())
               : end;
  }

  bool is_needed(const Edge& edge, size_t end) const {
    if (!edge.entry || pass_.targets.empty()) return edge.entry != nullptr;
    const Step& step = steps_[find(edge, end)];
    return step.runs || step.is_target;
  }

  /// Marks the entries that must run, and refuses before any gradient has changed if one cannot.
  void plan() {
    for (const Edge& target : pass_.targets) {
      if (const size_t i = find(target, steps_.size()); i < steps_.size())
        steps_[i].is_target = true;
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Entry& entry = *stretch_.stops[i].entry;
      if (entry.position <= pass_.floor || entry.is_leaf) continue;
      if (!stretch_.stops[i].entered) throw_spent(entry);
      steps_[i].runs = std::any_of(entry.inputs.begin(), entry.inputs.end(),
                                   [&](const Input& input) { return is_needed(input.edge, i); });
      if (steps_[i].runs) check_runnable(entry);
    }
  }

  void check_runnable(const Entry& entry) const {
    require(!pass_.create_graph || !entry.differentiable_once,
            "grad: {} is differentiable only once, so create_graph cannot pass through it",
            entry.name);
    for (const Saved& saved : entry.saved) {
      if (!saved.tensor.defined()) continue;
      require(impl(saved.tensor).storage->version == saved.version,
              "backward: a tensor of shape {} that {} saved has been written to since. "
              "Call backward() before the write or the optimizer's step",
              impl(saved.tensor).shape, entry.name);
    }
  }

  void differentiate(const std::shared_ptr<Entry>& entry, std::span<Tensor> gradients,
                     size_t index) {
    if (std::none_of(gradients.begin(), gradients.end(),
                     [](const Tensor& g) { return g.defined(); }))
      return;
    needed_.clear();
    for (const Input& input : entry->inputs)
      needed_.push_back(is_needed(input.edge, index) ? 1 : 0);

    const bool others_may_read = entry->visitors != Entry::spent + 1;
    Gradients results = audience_.run(*entry, Backward(entry, gradients, needed_, others_may_read));
    require(results.size() == needed_.size(), "{}: the derivative gave {} gradients for {} inputs",
            entry->name, results.size(), needed_.size());
    // A gradient that was passed straight on can now be added to in place.
    if (!steps_[index].is_target) std::fill(gradients.begin(), gradients.end(), Tensor{});
    for (size_t i = 0; i < results.size(); ++i) {
      if (needed_[i] == 0 || !results[i].values.defined()) continue;
      check_gradient(entry->name, i, entry->inputs[i], results[i]);
      send(entry->inputs[i].edge, std::move(results[i]), index);
    }
  }

  void send(const Edge& edge, Gradient gradient, size_t end) {
    Tensor& slot = slots_[steps_[find(edge, end)].first_slot + edge.output];
    accumulate(slot, std::move(gradient), edge.entry->outputs[edge.output].shape);
  }

  std::vector<Tensor> results() const {
    std::vector<Tensor> gradients;
    for (const Edge& target : pass_.targets) {
      const size_t i = find(target, steps_.size());
      gradients.push_back(i < steps_.size() ? slots_[steps_[i].first_slot + target.output]
                                            : Tensor{});
    }
    return gradients;
  }

  const Pass& pass_;
  Stretch stretch_;
  std::vector<Step> steps_;
  /// The gradient so far of each output of each entry. They belong to this call, not to the tape.
  std::vector<Tensor> slots_;
  std::vector<uint8_t> needed_;
  PassAudience audience_{pass_.roots};
};

}  // namespace

std::vector<Tensor> run_backward(const Pass& pass) { return Replay(pass).run(); }

}  // namespace spool
