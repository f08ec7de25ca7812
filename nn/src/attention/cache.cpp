#include "attention/cache.hpp"

#include <numeric>

#include "batch/offsets.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

/// Lists tokens of other caches' blocks, sequence after sequence, and holds only the blocks in use.
class CacheBuilder {
 public:
  explicit CacheBuilder(const CachedRows& past)
      : past_(past), starts_(past.side.lengths.size()), new_number_(past.blocks.size(), -1) {
    std::exclusive_scan(past.side.lengths.begin(), past.side.lengths.end(), starts_.begin(),
                        int64_t{0});
  }

  /// Starts a sequence with at most the last `most` tokens of a past one.
  void carry(int64_t sequence, int64_t most = INT64_MAX) {
    const int64_t length = past_.side.lengths[sequence];
    const int64_t dropped = length - std::min(length, most);
    rows_.side.offsets.push_back(past_.side.offsets[sequence] + dropped);
    rows_.side.lengths.push_back(0);
    for (int64_t i = starts_[sequence] + dropped; i < starts_[sequence] + length; ++i) {
      const int64_t block = past_.block_of_row[i];
      if (new_number_[block] < 0) new_number_[block] = hold(past_.blocks[block]);
      add(new_number_[block], past_.side.rows[i]);
    }
  }

  int64_t hold(const Tensor& block) {
    rows_.blocks.push_back(block);
    return std::ssize(rows_.blocks) - 1;
  }

  /// Adds a token to the latest sequence.
  void add(int64_t block, int64_t row) {
    rows_.block_of_row.push_back(block);
    rows_.side.rows.push_back(row);
    ++rows_.side.lengths.back();
  }

  std::shared_ptr<const CachedRows> finish() {
    // Even with no tokens, a block gives their shape.
    if (rows_.blocks.empty()) hold(past_.blocks.back());
    for (const int64_t end : offsets_after(&rows_).steps)
      rows_.side.steps = std::max(rows_.side.steps, end);
    return std::make_shared<const CachedRows>(std::move(rows_));
  }

 private:
  const CachedRows& past_;
  std::vector<int64_t> starts_;
  std::vector<int64_t> new_number_;
  CachedRows rows_;
};

}  // namespace

std::shared_ptr<const CachedRows> appended(const char* op, const CachedRows* past,
                                           const SequenceRows& chunk, const Tensor& keys,
                                           const Tensor& values, std::optional<int64_t> window) {
  const Tensor block = stack({keys, values}, 1);
  const auto sequences = std::ssize(chunk.lengths);
  const std::vector<int64_t> none(sequences);
  const CachedRows start{{block}, {{}, none, none, 0}, {}};
  if (past == nullptr) past = &start;
  require_state_of(op, std::ssize(past->side.lengths), sequences);
  const Tensor& old = past->blocks.back();
  require(old.shape().from(1) == block.shape().from(1) && old.dtype() == block.dtype(),
          "{}: the cache holds {} keys of {}, but this layer makes {} {}; each layer needs its own "
          "cache",
          op, old.dtype(), old.shape().from(2), block.dtype(), block.shape().from(2));
  CacheBuilder builder(*past);
  const int64_t number = builder.hold(block);
  const int64_t reach = window.value_or(INT64_MAX) - 1;
  auto row = chunk.rows.begin();
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    require(past->side.offsets[sequence] == 0 || past->side.lengths[sequence] >= reach,
            "{}: the cache is from a layer with a narrower window, and has dropped keys that this "
            "layer would see; each layer needs its own cache",
            op);
    builder.carry(sequence, reach);
    for (int64_t step = 0; step < chunk.lengths[sequence]; ++step) builder.add(number, *row++);
  }
  return builder.finish();
}

Offsets offsets_after(const CachedRows* past) {
  if (past == nullptr) return {};
  Offsets ends{past->side.offsets};
  for (size_t i = 0; i < ends.steps.size(); ++i) ends.steps[i] += past->side.lengths[i];
  return ends;
}

KeyValueCache KeyValueCache::map(const std::function<Rows(const CachedRows&)>& f) const {
  KeyValueCache result;
  for (const Rows& rows : own_) result.own_.push_back(f(*rows));
  for (const Rows& rows : memory_) result.memory_.push_back(f(*rows));
  return result;
}

KeyValueCache KeyValueCache::select(const std::vector<int64_t>& indices) const {
  return map([&](const CachedRows& rows) {
    require_selectable(indices, std::ssize(rows.side.lengths));
    CacheBuilder builder(rows);
    for (const int64_t index : indices) builder.carry(index);
    return builder.finish();
  });
}

KeyValueCache KeyValueCache::detach() const {
  return map([](const CachedRows& rows) {
    const auto copy = std::make_shared<CachedRows>(rows);
    for (Tensor& block : copy->blocks) block = block.detach();
    return copy;
  });
}

Offsets KeyValueCache::offsets() const {
  return offsets_after(own_.empty() ? nullptr : own_[0].get());
}

}  // namespace spool::nn
