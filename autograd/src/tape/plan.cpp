#include "tape/plan.hpp"

#include <algorithm>

#include "tensor/modes.hpp"

namespace spool {
namespace {

/// Fetches what is next into the cache: an entry that is far off, and what a nearer one saved.
void look_ahead(const Visit& far, const Visit& near) {
  prefetch(far.entry().get());
  if (!near.is_open()) return;
  for (const Saved& saved : near->saved) {
    prefetch(TensorImpl::pointer(saved.tensor).get());
    prefetch(saved.storage, 64);
  }
}

}  // namespace

Plan::Plan(const Pass& pass) {
  // Observers number entries as the printed tape does, so for them all of it is listed.
  std::vector<Visit> visits = history(pass.roots, modes.observers != nullptr ? 0 : pass.floor);

  struct Known {
    uint64_t position;
    size_t first_sum;
    bool is_wanted;
    bool has_step = false;
  };
  std::vector<Known> known;
  known.reserve(visits.size());
  for (const Visit& visit : visits) {
    known.push_back({visit->position, sum_count, pass.targets.empty()});
    sum_count += visit->outputs.size();
  }
  // Most edges lead to the op just before, or to a weight that was looked up a moment ago.
  std::array<size_t, 64> guesses{};
  const auto find = [&](const Edge& edge) -> size_t {
    const uint64_t position = edge.entry->position;
    size_t& guess = guesses[position % 32 + (edge.entry->is_leaf ? 32 : 0)];
    if (guess < known.size() && known[guess].position == position) return guess;
    return guess = std::ranges::lower_bound(known, position, {}, &Known::position) - known.begin();
  };
  const auto add_step = [&](size_t i, size_t first_input = 0, size_t number = 0,
                            bool runs = false) {
    if (!std::exchange(known[i].has_step, true))
      steps.push_back({std::move(visits[i]), known[i].first_sum, first_input, number, runs});
  };

  for (const Edge& target : pass.targets) {
    const size_t i = target.entry ? find(target) : known.size();
    if (i < known.size() && visits[i].entry() == target.entry) known[i].is_wanted = true;
  }
  steps.reserve(visits.size());
  destinations.reserve(2 * visits.size());
  for (size_t i = 0, number = 0; i < visits.size(); ++i) {
    if (i + 8 < visits.size()) look_ahead(visits[i + 8], visits[i + 4]);
    const Entry& entry = *visits[i].entry();
    if (entry.is_leaf) continue;
    const size_t first_input = destinations.size();
    bool runs = false;
    if (entry.position > pass.floor) {
      require_unspent(visits[i].is_open(), entry);
      for (const Input& input : entry.inputs) {
        destinations.push_back(nowhere);
        if (!input.edge.entry) continue;
        const size_t source = find(input.edge);
        if (!known[source].is_wanted) continue;
        add_step(source);  // only a leaf has none yet
        destinations.back() = known[source].first_sum + input.edge.output;
        runs = known[i].is_wanted = true;
      }
    }
    guesses[entry.position % 32] = i;
    if (runs) check_runnable(entry, pass.create_graph);
    add_step(i, first_input, number++, runs);
  }
  for (const Edge& root : pass.roots) {
    add_step(find(root));
    root_sums.push_back(known[find(root)].first_sum + root.output);
  }
}

void Plan::pop() {
  steps.pop_back();
  if (steps.size() >= 6) look_ahead(steps.end()[-6].visit, steps.end()[-3].visit);
}

}  // namespace spool
