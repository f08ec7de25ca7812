#pragma once

#include <algorithm>
#include <vector>

#include "spool/autograd/error.hpp"

// What the two beam searches share.
namespace spool::nn {

inline void require_beam_sizes(const char* op, int64_t beams, int64_t returned) {
  require(beams >= 1, "{}: num_beams must be at least 1, got {}", op, beams);
  require(returned >= 1 && returned <= beams,
          "{}: num_return_sequences must be from 1 to num_beams, which is {}, got {}", op, beams,
          returned);
}

/// Adds `item` to `best`, which keeps the `count` highest scores in order. The earlier wins a tie.
template <class Item>
void offer(std::vector<Item>& best, Item item, int64_t count) {
  const auto place = std::partition_point(
      best.begin(), best.end(), [&](const Item& kept) { return kept.score >= item.score; });
  best.insert(place, std::move(item));
  if (std::ssize(best) > count) best.pop_back();
}

}  // namespace spool::nn
