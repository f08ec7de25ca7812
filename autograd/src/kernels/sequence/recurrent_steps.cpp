#include "kernels/sequence/recurrent_steps.hpp"

#include "runtime/denormals.hpp"
#include "runtime/threads.hpp"

namespace spool::kernels {
namespace {

bool worth_threads(const RecurrentLayer& layer) {
  return layer.tokens * gate_count(layer.cell) * layer.hidden * layer.output > 16 * work_per_thread;
}

/// The steps of sequences `[first, last)`, in the order that the direction takes them.
std::vector<Step> steps_of(const RecurrentLayer& layer, int64_t direction, int64_t first,
                           int64_t last) {
  std::vector<Step> steps;
  int64_t token = 0;
  for (const int64_t size : layer.batch_sizes) {
    if (size <= first) break;
    steps.push_back({token + first, std::min(size, last) - first, 0, 0});
    token += size;
  }
  if (direction == 1) std::reverse(steps.begin(), steps.end());
  for (size_t t = 1; t < steps.size(); ++t) {
    steps[t].carried = std::min(steps[t].rows, steps[t - 1].rows);
    steps[t].previous_token = steps[t - 1].token;
  }
  return steps;
}

/// The first sequence of each group, and then the end of the last.
std::vector<int64_t> group_starts(const RecurrentLayer& layer, int64_t groups) {
  std::vector<int64_t> starts{0};
  auto length = std::ssize(layer.batch_sizes);
  for (int64_t sequence = 0, tokens = 0; tokens < layer.tokens; ++sequence) {
    while (layer.batch_sizes[length - 1] <= sequence) --length;
    tokens += length;
    if (tokens * groups >= layer.tokens * std::ssize(starts) || tokens == layer.tokens)
      starts.push_back(sequence + 1);
  }
  return starts;
}

}  // namespace

void for_each_direction(const RecurrentLayer& layer, const std::function<void(int64_t)>& body) {
  if (worth_threads(layer) && layer.directions >= available_threads())
    return run_tasks(layer.directions, body);
  for (int64_t direction = 0; direction < layer.directions; ++direction) body(direction);
}

void for_each_group(const RecurrentLayer& layer, int64_t direction,
                    const std::function<void(int64_t, const std::vector<Step>&)>& body) {
  const std::vector<int64_t> starts =
      group_starts(layer, worth_threads(layer) ? available_threads() : 1);
  run_tasks(std::ssize(starts) - 1, [&](int64_t group) {
    const FlushDenormals flush;
    body(starts[group], steps_of(layer, direction, starts[group], starts[group + 1]));
  });
}

}  // namespace spool::kernels
