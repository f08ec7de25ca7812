#include "loading/dealing.hpp"

#include <algorithm>
#include <queue>
#include <utility>

namespace spool::data::detail {

std::vector<int64_t> deal(const Indices& batch, const std::vector<int64_t>& lengths,
                          int64_t shards) {
  const int64_t count = std::ssize(batch);
  std::vector<int64_t> owners(count);
  for (int64_t i = 0; i < count; ++i) owners[i] = i % shards;
  if (lengths.empty() || shards == 1) return owners;

  // The longest sample that is left goes to the shard with the fewest tokens that still has room.
  using Ranked = std::pair<int64_t, int64_t>;
  std::priority_queue<Ranked> samples;   // by length
  std::priority_queue<Ranked> emptiest;  // by tokens, negated
  std::vector<int64_t> room(std::min(shards, count));
  for (int64_t i = 0; i < count; ++i) {
    samples.emplace(lengths[batch[i]], i);
    if (room[owners[i]]++ == 0) emptiest.emplace(0, owners[i]);
  }
  for (; !samples.empty(); samples.pop()) {
    const auto [length, i] = samples.top();
    const auto [negated_tokens, shard] = emptiest.top();
    emptiest.pop();
    owners[i] = shard;
    if (--room[shard] > 0) emptiest.emplace(negated_tokens - length, shard);
  }
  return owners;
}

}  // namespace spool::data::detail
