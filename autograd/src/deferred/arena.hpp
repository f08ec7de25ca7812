#pragma once

#include <array>
#include <bit>
#include <vector>

#include "kernels/memory.hpp"

namespace spool::deferred {

/// Memory for the arrays that pass through one run of a program. What was given back last is taken
/// first, so a long program keeps working in the same few cache lines.
class Arena {
 public:
  std::byte* take(int64_t bytes) {
    const size_t size_class = class_of(bytes);
    if (Spare* spare = spares_[size_class]) {
      spares_[size_class] = spare->next;
      return reinterpret_cast<std::byte*>(spare);
    }
    const int64_t size = int64_t{1} << size_class;
    if (size >= block_bytes) return new_block(size);
    if (size > room_) {
      next_ = new_block(block_bytes);
      room_ = block_bytes;
    }
    room_ -= size;
    return std::exchange(next_, next_ + size);
  }

  void give_back(void* address, int64_t bytes) {
    Spare*& newest = spares_[class_of(bytes)];
    newest = new (address) Spare{newest};
  }

 private:
  struct Spare {
    Spare* next;
  };
  static constexpr int64_t block_bytes = 128 << 10;

  static size_t class_of(int64_t bytes) {
    return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(bytes, 64) - 1));
  }
  std::byte* new_block(int64_t bytes) {
    return static_cast<std::byte*>(blocks_.emplace_back(bytes).address());
  }

  std::array<Spare*, 64> spares_{};
  std::vector<kernels::Block> blocks_;
  std::byte* next_ = nullptr;
  int64_t room_ = 0;
};

}  // namespace spool::deferred
