#include "kernels/memory.hpp"

#include <bit>
#include <mutex>
#include <new>
#include <vector>

#include "kernels/poison.hpp"
#include "spool/autograd/error.hpp"

namespace spool::kernels {
namespace {

constexpr size_t smallest_pooled = size_t{16} << 10;
constexpr std::align_val_t cache_line{64};

/// Eight sizes to each doubling, so that batches of about one size share blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

class Pool {
 public:
  struct Spare {
    void* address;
    size_t capacity;
  };

  Spare take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    // The newest block that wastes at most half of what is asked: it is the likeliest to be cached.
    const auto found = std::find_if(spares_.rbegin(), spares_.rend(), [&](const Spare& spare) {
      return spare.capacity >= bytes && spare.capacity <= bytes + bytes / 2;
    });
    const Spare block =
        found == spares_.rend() ? allocate(size_class(bytes)) : remove(found.base() - 1);
    live_bytes_ += block.capacity;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
    return block;
  }

  void give_back(Spare block) {
    const std::scoped_lock lock(mutex_);
    live_bytes_ -= block.capacity;
    spare_bytes_ += block.capacity;
    spares_.push_back(block);
  }

 private:
  Spare remove(std::vector<Spare>::iterator spare) {
    const Spare block = *spare;
    spare_bytes_ -= block.capacity;
    spares_.erase(spare);
    return block;
  }

  /// Frees the oldest spares first, to keep the total near the most that was ever live.
  Spare allocate(size_t capacity) {
    const size_t peak = std::max(peak_bytes_, live_bytes_ + capacity);
    const size_t budget = peak + peak / 4 + (size_t{16} << 20);
    while (!spares_.empty() && live_bytes_ + spare_bytes_ + capacity > budget) {
      operator delete(remove(spares_.begin()).address, cache_line);
    }
    void* address = operator new(capacity, cache_line, std::nothrow);
    require(address != nullptr, "out of memory: cannot allocate {} bytes", capacity);
    return {address, capacity};
  }

  std::mutex mutex_;
  std::vector<Spare> spares_;  // oldest first
  size_t live_bytes_ = 0;
  size_t spare_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

Pool& pool() {
  static Pool* const instance = new Pool;  // never destroyed: a static tensor may outlive it
  return *instance;
}

}  // namespace

Block::Block(int64_t bytes) : capacity_(static_cast<size_t>(bytes)) {
  if (capacity_ < smallest_pooled) {
    address_ = operator new(capacity_);
    return;
  }
  const Pool::Spare block = pool().take(capacity_);
  ASAN_POISON_MEMORY_REGION(block.address, block.capacity);
  ASAN_UNPOISON_MEMORY_REGION(block.address, capacity_);
  address_ = block.address;
  capacity_ = block.capacity;
}

void Block::release() {
  if (capacity_ < smallest_pooled) {
    operator delete(address_);
    return;
  }
  ASAN_POISON_MEMORY_REGION(address_, capacity_);
  pool().give_back({address_, capacity_});
}

}  // namespace spool::kernels
