#pragma once

#include <functional>
#include <iterator>
#include <optional>
#include <type_traits>
#include <vector>

namespace spool {

struct BatchedOptions {
  /// Says that the samples share no state. One that reads a value then waits there while the others
  /// catch up, so `f` must not rely on the order of its side effects, or hold a lock. Each sample
  /// draws from a generator of its own.
  bool independent = false;
};

namespace detail {
void run_batched(size_t count, const BatchedOptions& options,
                 const std::function<void(size_t)>& run_one);
}

/// `f(sample)` for each sample of any range, in order, with like work of different samples run
/// together. `f` is written for one sample, with any loops, recursion and branches on values, and
/// may return anything. Values, gradients and random draws are those of a plain loop.
///
/// All samples run on the calling thread. Ops are lazy: they return at once, and run at the end or
/// when a value is read.
template <class Samples, class F>
auto batched(Samples&& samples, F&& f, const BatchedOptions& options = {}) {
  using Reference = decltype(*std::begin(samples));
  // What a range makes as it goes must be kept, since several samples are in use at once.
  constexpr bool stays =
      std::is_lvalue_reference_v<Reference> && std::forward_iterator<decltype(std::begin(samples))>;
  using Sample =
      std::conditional_t<stays, std::remove_reference_t<Reference>, std::decay_t<Reference>>;
  using Result = std::decay_t<std::invoke_result_t<F&, Sample&>>;
  static_assert(!std::is_void_v<Result>, "batched: f must return its sample's result");

  std::vector<std::conditional_t<stays, std::reference_wrapper<Sample>, Sample>> held;
  for (auto&& sample : samples) held.emplace_back(std::forward<decltype(sample)>(sample));
  std::vector<std::optional<Result>> slots(held.size());
  detail::run_batched(held.size(), options, [&](size_t i) {
    Sample& sample = held[i];
    slots[i].emplace(std::invoke(f, sample));
  });

  std::vector<Result> results;
  results.reserve(slots.size());
  for (std::optional<Result>& slot : slots) {
    if (slot) results.push_back(std::move(*slot));
  }
  return results;
}

}  // namespace spool
