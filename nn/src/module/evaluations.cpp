#include "module/evaluations.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "spool/autograd/grad_mode.hpp"

namespace spool::nn {
namespace {

struct Evaluations {
  std::mutex mutex;
  std::vector<std::weak_ptr<const detail::Evaluation>> begun;
};

Evaluations& evaluations() {
  static Evaluations instance;
  return instance;
}

}  // namespace

uint64_t detail::next_module_number() {
  static std::atomic<uint64_t> made = 0;
  return ++made;
}

std::shared_ptr<const detail::Evaluation> begin_evaluation(detail::Evaluation evaluation) {
  auto kept = std::make_shared<const detail::Evaluation>(evaluation);
  const std::scoped_lock lock(evaluations().mutex);
  std::erase_if(evaluations().begun, [](const auto& begun) { return begun.expired(); });
  evaluations().begun.emplace_back(kept);
  return kept;
}

bool seems_evaluated(uint64_t number) {
  const std::scoped_lock lock(evaluations().mutex);
  return std::any_of(evaluations().begun.begin(), evaluations().begun.end(),
                     [&](const auto& begun) {
                       const auto evaluation = begun.lock();
                       return evaluation && number > evaluation->parent &&
                              (number <= evaluation->newest_child + 1 || !is_grad_enabled());
                     });
}

}  // namespace spool::nn
