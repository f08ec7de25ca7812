#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/memory.hpp"

namespace spool::batching {

/// A vector for per-call records. It reuses its memory from batch to batch.
template <class T>
using List = std::vector<T, BlockAllocator<T>>;

/// A position in one of the lists of a `Trace`, or `none`.
using Id = int32_t;
inline constexpr Id none = -1;

struct Hash {
  template <class T>
  Hash& operator<<(T part) {
    value = (value ^ static_cast<uint64_t>(part)) * 0x9e3779b97f4a7c15;
    value ^= value >> 32;
    return *this;
  }
  template <class T>
  Hash& operator<<(const T* address) {
    return *this << reinterpret_cast<uintptr_t>(address);
  }
  uint64_t value = 0;
};

/// Numbers distinct things 0, 1, 2 and so on. The caller keeps them, so a lookup builds no key and
/// allocates nothing, which a map's would do for each call.
class Numbering {
 public:
  /// The number for which `is_it(number)` holds, or else the next number; and whether it is new.
  template <class F>
  std::pair<Id, bool> find_or_add(Hash hash, const F& is_it) {
    if (2 * static_cast<size_t>(count_) >= slots_.size()) grow();
    const auto bits = static_cast<uint32_t>(hash.value);
    for (size_t at = bits;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.number == none) return {(slot = {bits, count_++}).number, true};
      if (slot.bits == bits && is_it(slot.number)) return {slot.number, false};
    }
  }

 private:
  struct Slot {
    uint32_t bits = 0;
    Id number = none;
  };

  void grow() {
    const List<Slot> old =
        std::exchange(slots_, List<Slot>(std::max<size_t>(4 * slots_.size(), 64)));
    for (const Slot& slot : old) {
      if (slot.number == none) continue;
      size_t at = slot.bits;
      while (slots_[at & (slots_.size() - 1)].number != none) ++at;
      slots_[at & (slots_.size() - 1)] = slot;
    }
  }

  List<Slot> slots_;
  Id count_ = 0;
};

}  // namespace spool::batching
