// Backward: one reverse loop over the entries that the roots depend on.
#include "tape/backward.hpp"

#include <algorithm>

#include "deferred/products.hpp"
#include "spool/autograd/creation.hpp"
#include "tape/seams.hpp"

namespace spool {
namespace {

void require_unspent(bool unspent, const Entry& entry) {
  require(unspent,
          "backward: an earlier pass has already freed the entry of {}. Give that pass "
          ".retain_graph = true, or detach() what you carry from one batch to the next",
          entry.name);
}

class Replay {
 public:
  // Observers number entries as the printed tape does, so they need to see all of it.
  explicit Replay(const Pass& pass)
      : pass_(pass), stretch_(pass.roots, modes.observers != nullptr ? 0 : pass.floor) {
    plan();
    if (pass.targets.empty()) note_reached(stretch_);
  }

  /// An entry's users all come after it, so its gradients are complete when its turn comes.
  std::vector<Tensor> run() {
    for (size_t i = 0; i < pass_.roots.size(); ++i) send(pass_.roots[i], pass_.seeds[i]);

    for (; !steps_.empty() && steps_.back().position >= pass_.floor; steps_.pop_back()) {
      const Step& step = steps_.back();
      const std::shared_ptr<Entry>& entry = stretch_.stops.back().entry;
      const std::span<Tensor> gradients(slots_.data() + step.first_slot, entry->outputs.size());
      if (step.runs && !pass_.retain_graph) require_unspent(entry->spend(), *entry);
      finish(step, *entry, gradients);
      Gradients shares = step.runs ? differentiate(entry, gradients, step.index) : Gradients{};
      // Dropped first, so that a gradient that was passed straight on can be added to in place.
      std::fill(gradients.begin(), gradients.end(), Tensor{});
      for (size_t i = 0; i < shares.size(); ++i) {
        if (needed_[i] == 0 || !shares[i].values.defined()) continue;
        check_gradient(*entry, i, shares[i]);
        send(entry->inputs[i].edge, std::move(shares[i]));
      }
      hand_over(step.position);
      stretch_.pop();
    }
    // Targets before the floor get no turn.
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (!steps_[i].is_target) continue;
      const Entry& entry = *stretch_.stops[i].entry;
      products_.settle({&slots_[steps_[i].first_slot], entry.outputs.size()});
      keep_results(entry, &slots_[steps_[i].first_slot]);
    }
    return std::move(results_);
  }

 private:
  struct Step {
    uint64_t position;
    size_t first_slot;
    /// Its number among the ops.
    size_t index;
    bool is_target = false;
    /// Whether the derivative has to run: it does if it leads to a target.
    bool runs = false;
    bool has_products = false;
    bool has_rows = false;
  };

  /// Marks the entries that must run, and refuses before any gradient has changed if one cannot.
  void plan() {
    size_t slots = 0;
    size_t ops = 0;
    steps_.reserve(stretch_.stops.size());
    for (const auto& [entry, entered] : stretch_.stops) {
      steps_.push_back({entry->position, slots, entry->is_leaf ? ops : ops++});
      slots += entry->outputs.size();
    }
    slots_.resize(slots);
    for (size_t i = 0; i < pass_.targets.size(); ++i) {
      const Edge& target = pass_.targets[i];
      Step* step = target.entry ? step_of(target) : nullptr;
      if (step == nullptr) continue;
      step->is_target = true;
      targets_at_.emplace(target.entry.get(), i);
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      const auto& [entry, entered] = stretch_.stops[i];
      if (i + 4 < steps_.size()) prefetch(stretch_.stops[i + 4].entry.get());
      if (entry->position <= pass_.floor || entry->is_leaf) continue;
      require_unspent(entered, *entry);
      steps_[i].runs = std::any_of(entry->inputs.begin(), entry->inputs.end(),
                                   [&](const Input& input) { return is_needed(input.edge); });
      if (steps_[i].runs) check_runnable(*entry, pass_.create_graph);
    }
  }

  /// Hands an entry's complete gradients to its hooks, to `grad()`, and to whoever asked for them.
  void finish(const Step& step, const Entry& entry, std::span<Tensor> gradients) {
    if (step.has_products) products_.settle(gradients);
    if (step.has_rows) add_rows_to_grad(*entry.outputs[0].attachments, rows_[&entry]);
    for (size_t i = 0; i < gradients.size(); ++i) {
      Attachments* attachments = entry.outputs[i].attachments.get();
      if (attachments == nullptr || !gradients[i].defined()) continue;
      run_hooks(*attachments, gradients[i]);
      if (pass_.targets.empty())
        add_to_grad(*attachments, entry.is_leaf ? std::move(gradients[i]) : gradients[i]);
    }
    if (step.is_target) keep_results(entry, gradients.data());
  }

  void hand_over(uint64_t position) {
    for (; !due_.empty() && due_.front().last_use >= position; due_ = due_.subspan(1)) {
      const Edge& leaf = impl(due_.front().leaf).history;
      const Step& step = *step_of(leaf);
      finish(step, *leaf.entry, {&slots_[step.first_slot], 1});
      due_.front().then();
    }
  }

  /// Each input's share of the gradient; or none, if no gradient reached this entry.
  Gradients differentiate(const std::shared_ptr<Entry>& entry, std::span<Tensor> gradients,
                          size_t index) {
    if (std::none_of(gradients.begin(), gradients.end(), std::mem_fn(&Tensor::defined))) return {};
    check_runnable(*entry, pass_.create_graph);  // again, since a hook may have written meanwhile
    needed_.clear();
    for (const Input& input : entry->inputs) needed_.push_back(is_needed(input.edge) ? 1 : 0);
    const bool others_may_read = entry->visitors != Entry::spent + 1;
    const Backward backward(entry, gradients, needed_, others_may_read);
    Gradients shares = modes.observers == nullptr
                           ? entry->derivative(backward)
                           : detail::Observers::differentiate(*entry, index, backward);
    require(shares.size() == needed_.size(), "{}: the derivative gave {} gradients for {} inputs",
            entry->name, shares.size(), needed_.size());
    return shares;
  }

  void send(const Edge& edge, Gradient&& gradient) {
    Step& step = *step_of(edge);
    Tensor& slot = slots_[step.first_slot + edge.output];
    if (gradient.extent == Gradient::Extent::Product) {
      step.has_products = true;
      return products_.add(slot, std::move(gradient));
    }
    if (gradient.index.defined() && pass_.targets.empty() && takes_rows(*edge.entry, gradient)) {
      step.has_rows = true;
      return rows_[edge.entry.get()].push_back(std::move(gradient));
    }
    const Dims& shape = edge.entry->outputs[edge.output].shape;
    (pass_.create_graph ? accumulate_recorded : accumulate)(slot, std::move(gradient), shape);
  }

  void keep_results(const Entry& entry, const Tensor* gradients) {
    for (auto [at, end] = targets_at_.equal_range(&entry); at != end; ++at)
      results_[at->second] = gradients[pass_.targets[at->second].output];
  }

  bool is_needed(const Edge& edge) {
    if (!edge.entry || pass_.targets.empty()) return edge.entry != nullptr;
    const Step& step = *step_of(edge);
    return step.runs || step.is_target;
  }

  /// Null if the roots do not depend on that entry. Most often it is the one next in turn.
  Step* step_of(const Edge& edge) {
    const uint64_t position = edge.entry->position;
    if (steps_.size() > 1 && steps_.end()[-2].position == position) return &steps_.end()[-2];
    const auto found = std::ranges::lower_bound(steps_, position, {}, &Step::position);
    return found != steps_.end() && found->position == position ? &*found : nullptr;
  }

  const Pass& pass_;
  Stretch stretch_;
  /// One for each stop that is still to come.
  std::vector<Step> steps_;
  /// The gradient so far of each output of each entry. They belong to this call, not to the tape.
  std::vector<Tensor> slots_;
  std::vector<Tensor> results_{pass_.targets.size()};
  /// Which of the targets are each entry's outputs.
  std::multimap<const Entry*, size_t> targets_at_;
  std::span<const Handover> due_ = pass_.handovers;
  PendingProducts products_;
  /// Sparse embeddings' shares, which wait for their leaf's turn as any other gradient does.
  std::map<const Entry*, Gradients> rows_;
  std::vector<uint8_t> needed_;
};

}  // namespace

std::vector<Tensor> run_backward(Pass pass) {
  // Inside `batched`, the entries on the way may be other samples' too.
  pass.retain_graph = pass.retain_graph || modes.region != nullptr;
  const ModesScope scope({.grad_enabled = pass.create_graph, .observers = modes.observers});
  return Replay(pass).run();
}

void Pass::add_root(const char* op, const Tensor& output, const Tensor& seed) {
  check_root(op, output, seed);
  roots.push_back(edge_of(output));
  seeds.push_back(seed.defined() ? seed : ones_like(output));
}

void Tensor::backward(const BackwardOptions& options) const { backward(Tensor{}, options); }

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  await_turn("backward");
  Pass pass{.retain_graph = options.retain_graph};
  pass.add_root("backward", *this, gradient);
  run_backward(std::move(pass));
}

}  // namespace spool
