#include "tape/entry.hpp"

#include <algorithm>
#include <queue>

namespace spool {
namespace {

/// An entry owns other entries: its inputs', and those of any tensor that it saved or that its
/// derivative or a hook captured. To destroy them all from its destructor would recurse as deep as
/// the tape is long. So what is dropped too deep waits in a list, for the outermost Disposal.
class Disposal {
 public:
  Disposal() {
    if (depth++ == 0) outermost = this;
  }
  Disposal(const Disposal&) = delete;
  ~Disposal() {
    while (!waiting_.empty()) {
      const std::shared_ptr<void> last = std::move(waiting_.back());
      waiting_.pop_back();
    }
    --depth;
  }

  bool is_deep() const { return depth > 32; }

  /// Moves `owner` to the list.
  template <class Owner>
  [[gnu::cold]] void postpone(Owner& owner) const {
    outermost->waiting_.push_back(std::make_shared<Owner>(std::move(owner)));
  }

 private:
  static inline thread_local constinit int depth = 0;
  static inline thread_local constinit Disposal* outermost = nullptr;
  std::vector<std::shared_ptr<void>> waiting_;
};

}  // namespace

Attachments::~Attachments() {
  Disposal disposal;
  if (disposal.is_deep()) {
    disposal.postpone(hooks);
    disposal.postpone(grad);
  }
  hooks.clear();
  grad = {};
}

void Entry::release() {
  if (inputs.size() == 0) return;
  Disposal disposal;
  if (disposal.is_deep()) {
    for (Saved& value : saved) disposal.postpone(value.tensor);
    for (Input& input : inputs) disposal.postpone(input.edge);
    disposal.postpone(derivative);
  }
  saved.clear();
  derivative = nullptr;
  inputs.clear();
}

bool Entry::enter() {
  for (uint32_t seen = visitors; seen < spent;) {
    if (visitors.compare_exchange_weak(seen, seen + 1)) return true;
  }
  return false;
}

void Stretch::pop() {
  if (stops.back().entered) stops.back().entry->leave();
  stops.pop_back();
  if (stops.size() < 6) return;  // the rest only fetches what is next into the cache
  prefetch(stops.end()[-6].entry.get());
  if (!stops.end()[-3].entered) return;
  for (const Saved& saved : stops.end()[-3].entry->saved)
    prefetch(TensorImpl::pointer(saved.tensor).get());
}

Stretch::Stretch(std::span<const Edge> roots, uint64_t floor) {
  // Taking the latest entry first brings all the edges to one entry together, so nothing has to be
  // marked as seen, and threads can walk the same entries at once.
  using Waiting = std::pair<uint64_t, const std::shared_ptr<Entry>*>;
  const auto earlier = [](const Waiting& a, const Waiting& b) { return a.first < b.first; };
  std::priority_queue<Waiting, std::vector<Waiting>, decltype(earlier)> waiting;
  // A loop reaches the same few weights at every step, and they would fill the queue.
  std::array<const Entry*, 32> recent{};
  const auto reach = [&](const Edge& edge) {
    if (!edge.entry) return;
    const uint64_t position = edge.entry->position;
    if (edge.entry->is_leaf &&
        std::exchange(recent[position % recent.size()], edge.entry.get()) == edge.entry.get())
      return;
    prefetch(&edge.entry->inputs);
    waiting.emplace(position, &edge.entry);
  };

  for (const Edge& root : roots) reach(root);
  while (!waiting.empty()) {
    const std::shared_ptr<Entry>& entry = *waiting.top().second;
    waiting.pop();
    if (!stops.empty() && stops.back().entry == entry) continue;
    stops.push_back({entry, false});
    stops.back().entered = !entry->is_leaf && entry->position >= floor && entry->enter();
    if (!stops.back().entered) continue;
    for (const Input& input : entry->inputs) reach(input.edge);
  }
  std::reverse(stops.begin(), stops.end());
}

}  // namespace spool
