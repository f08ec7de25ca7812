#include "spool/data/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace spool::data::detail {
namespace {

/// As in PyTorch, fractions round down, and what is left over is dealt out from the first part on.
std::vector<int64_t> counts_of(int64_t size, std::span<const Scalar> shares) {
  const bool fractions = std::any_of(shares.begin(), shares.end(), [](Scalar share) {
    return is_floating(share.default_dtype());
  });
  const double whole = fractions ? 1 : static_cast<double>(size);
  double total = 0;
  std::vector<int64_t> counts;
  for (const Scalar share : shares) {
    const auto value = share.to<double>();
    require(value >= 0 && value <= whole, "split: a share must be from 0 to {}, got {}", whole,
            value);
    total += value;
    counts.push_back(static_cast<int64_t>(fractions ? value * static_cast<double>(size) : value));
  }
  require(std::abs(total - whole) < 1e-6, "split: the shares must add up to {}, got {}", whole,
          total);
  int64_t left = size - std::reduce(counts.begin(), counts.end());
  for (size_t i = 0; left != 0; i = (i + 1) % counts.size()) {
    const int64_t change = left > 0 ? 1 : -std::min<int64_t>(counts[i], 1);
    counts[i] += change;
    left -= change;
  }
  return counts;
}

}  // namespace

std::vector<std::vector<int64_t>> split_indices(int64_t size, std::span<const Scalar> shares,
                                                Generator& generator) {
  const GeneratorScope scope(Generator(generator.next()));
  const std::vector<int64_t> order = randperm(size).to_vector<int64_t>();
  std::vector<std::vector<int64_t>> parts;
  auto next = order.begin();
  for (const int64_t count : counts_of(size, shares)) {
    parts.emplace_back(next, next + count);
    next += count;
  }
  return parts;
}

std::vector<std::vector<int64_t>> stratified_indices(int64_t size,
                                                     const std::vector<int64_t>& labels,
                                                     std::span<const double> fractions,
                                                     Generator& generator) {
  require(std::ssize(labels) == size, "stratified_split: got {} labels for {} samples",
          labels.size(), size);
  std::map<int64_t, std::vector<int64_t>> members;
  for (int64_t i = 0; i < size; ++i) members[labels[i]].push_back(i);
  counts_of(size, std::vector<Scalar>(fractions.begin(), fractions.end()));  // checks them

  // Each sample goes to the part that is furthest below its share, so that rounding evens out over
  // labels.
  const GeneratorScope scope(Generator(generator.next()));
  std::vector<std::vector<int64_t>> parts(fractions.size());
  std::vector<double> owed(fractions.size());
  for (const auto& [label, indices] : members) {
    for (const int64_t i : randperm(std::ssize(indices)).values<int64_t>()) {
      for (size_t part = 0; part < parts.size(); ++part) owed[part] += fractions[part];
      const auto neediest = std::max_element(owed.begin(), owed.end());
      *neediest -= 1;
      parts[neediest - owed.begin()].push_back(indices[i]);
    }
  }
  for (std::vector<int64_t>& part : parts) std::sort(part.begin(), part.end());
  return parts;
}

void check_indices(const std::vector<int64_t>& indices, int64_t size) {
  for (const int64_t index : indices) {
    require(index >= 0 && index < size, "index {} is out of range for a dataset of {} samples",
            index, size);
  }
}

}  // namespace spool::data::detail
