#include "tape/history.hpp"

#include <algorithm>
#include <queue>

namespace spool {

Visit::Visit(std::shared_ptr<Entry> entry, bool opens) : entry_(std::move(entry)) {
  for (uint32_t seen = entry_->visits; opens && !is_open_ && seen < spent;)
    is_open_ = entry_->visits.compare_exchange_weak(seen, seen + 1);
}

std::vector<Visit> history(std::span<const Edge> roots, uint64_t floor) {
  // Taking the latest entry first brings all the edges to one entry together, so nothing has to be
  // marked as seen, and threads can walk the same entries at once.
  using Waiting = std::pair<uint64_t, const std::shared_ptr<Entry>*>;
  const auto earlier = [](const Waiting& a, const Waiting& b) { return a.first < b.first; };
  std::priority_queue<Waiting, std::vector<Waiting>, decltype(earlier)> waiting;
  // A loop reaches the same few weights at every step, and they would fill the queue.
  std::array<const Entry*, 64> recent{};
  const auto reach = [&](const Edge& edge) {
    if (!edge.entry) return;
    const uint64_t position = edge.entry->position;
    const size_t place = position % 32 + (edge.entry->is_leaf ? 32 : 0);
    if (std::exchange(recent[place], edge.entry.get()) == edge.entry.get()) return;
    waiting.emplace(position, &edge.entry);
  };

  std::vector<Visit> visits;
  for (const Edge& root : roots) reach(root);
  while (!waiting.empty()) {
    const std::shared_ptr<Entry>& entry = *waiting.top().second;
    waiting.pop();
    if (!visits.empty() && visits.back().entry() == entry) continue;
    prefetch(entry->earlier, 256);
    if (!visits.emplace_back(entry, !entry->is_leaf && entry->position > floor).is_open()) continue;
    for (const Input& input : entry->inputs) reach(input.edge);
  }
  std::ranges::reverse(visits);
  return visits;
}

}  // namespace spool
