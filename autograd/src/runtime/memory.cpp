#include "runtime/memory.hpp"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdint>
#include <new>
#include <vector>

#include "runtime/fork.hpp"
#include "runtime/limits.hpp"
#include "runtime/poison.hpp"
#include "runtime/prefetch.hpp"
#include "spool/autograd/error.hpp"

namespace spool {
namespace {

constexpr size_t smallest_pooled = size_t{16} << 10;
constexpr size_t huge_page = size_t{2} << 20;
constexpr std::align_val_t cache_line{64};

/// Eight sizes to each doubling, so that batches of about one size share blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

/// A large block is mapped, because one that is freed in the heap may stay this process's.
void* from_system(size_t bytes) {
  if (bytes < huge_page) return operator new(bytes, cache_line, std::nothrow);
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return address == MAP_FAILED ? nullptr : address;
}

void to_system(void* address, size_t bytes) {
  if (bytes < huge_page) return operator delete(address, cache_line);
  ASAN_UNPOISON_MEMORY_REGION(address, bytes);
  munmap(address, bytes);
}

/// Its callers hold `process_mutex()`.
class Pool {
 public:
  struct Spare {
    void* address;
    size_t capacity;
  };

  Spare take(size_t bytes) {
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
    live_bytes_ -= block.capacity;
    spare_bytes_ += block.capacity;
    spares_.push_back(block);
    shrink_to(ceiling_);
  }

  /// Tries again without the spares. If that fails too, the blocks that the exception releases go
  /// back to the system, so that the program has them for whatever it tries next.
  void* allocate_or_fail(size_t bytes) {
    if (void* address = from_system(bytes)) return address;
    shrink_to(0);
    if (void* address = from_system(bytes)) return address;
    ceiling_ = 0;
    fail("out of memory: cannot allocate {} bytes", bytes);
  }

 private:
  Spare remove(std::vector<Spare>::iterator spare) {
    const Spare block = *spare;
    spare_bytes_ -= block.capacity;
    spares_.erase(spare);
    return block;
  }

  /// Frees spares, the oldest first, until the live and spare blocks fit in `bytes`.
  void shrink_to(size_t bytes) {
    for (; !spares_.empty() && live_bytes_ + spare_bytes_ > bytes; --blocks_) {
      const auto [address, capacity] = remove(spares_.begin());
      to_system(address, capacity);
    }
  }

  /// Keeps the total near the most that was ever live.
  Spare allocate(size_t capacity) {
    const size_t peak = std::max(peak_bytes_, live_bytes_ + capacity);
    shrink_to(peak + peak / 4 + (size_t{16} << 20) - capacity);
    spares_.reserve(std::bit_ceil(blocks_ + 1));  // so that giving back never allocates
    void* address = allocate_or_fail(capacity);
    ++blocks_;
    if (capacity >= 2 * huge_page) {  // spares the walks of the page table
      const size_t skipped = -reinterpret_cast<uintptr_t>(address) % huge_page;
      madvise(static_cast<char*>(address) + skipped, (capacity - skipped) / huge_page * huge_page,
              MADV_HUGEPAGE);
    }
    // The rest of the program cannot ask for the spares, so they leave it half of any limit.
    ceiling_ = memory_limit().value_or(SIZE_MAX) / 2;
    return {address, capacity};
  }

  std::vector<Spare> spares_;  // oldest first
  size_t live_bytes_ = 0;
  size_t spare_bytes_ = 0;
  size_t peak_bytes_ = 0;
  size_t blocks_ = 0;
  /// No spare is kept while live and spare blocks come to more than this.
  size_t ceiling_ = 0;
};

/// One thread's freed blocks that are too small for the pool, by their number of cache lines. A
/// long tape frees thousands at once, which malloc would merge and then cut up again.
struct SmallBlocks {
  struct Spare {
    Spare* next;
  };

  void* take(size_t bytes) {
    Spare*& newest = spares[bytes / 64];
    if (newest == nullptr) return nullptr;
    room += bytes;
    ASAN_UNPOISON_MEMORY_REGION(newest, bytes);
    prefetch(newest->next, std::min<size_t>(bytes, 512));
    return std::exchange(newest, newest->next);
  }

  void give_back(void* address, size_t bytes) {
    thread_local const Closer closer{*this};
    if (bytes > room) return operator delete(address, cache_line);
    room -= bytes;
    ASAN_UNPOISON_MEMORY_REGION(address, sizeof(Spare));
    spares[bytes / 64] = new (address) Spare{spares[bytes / 64]};
    ASAN_POISON_MEMORY_REGION(spares[bytes / 64] + 1, bytes - sizeof(Spare));
  }

  /// Frees the spares when their thread ends. Blocks that outlast it go straight to the heap.
  struct Closer {
    ~Closer() {
      for (size_t bytes = 0; bytes <= smallest_pooled; bytes += 64) {
        while (void* address = owner.take(bytes)) operator delete(address, cache_line);
      }
      owner.room = 0;
    }
    SmallBlocks& owner;
  };

  std::array<Spare*, smallest_pooled / 64 + 1> spares{};
  size_t room = size_t{16} << 20;
};

thread_local constinit SmallBlocks small_blocks;

Pool& pool() {
  static Pool* const instance = new Pool;  // never destroyed: a static tensor may outlive it
  return *instance;
}

}  // namespace

Block::Block(int64_t bytes) : capacity_((std::max<size_t>(bytes, 1) + 63) / 64 * 64) {
  if (capacity_ < smallest_pooled) {
    address_ = small_blocks.take(capacity_);
    if (address_ == nullptr) address_ = operator new(capacity_, cache_line, std::nothrow);
  }
  if (address_ == nullptr) {
    const std::scoped_lock lock(process_mutex());
    const Pool::Spare block = capacity_ < smallest_pooled
                                  ? Pool::Spare{pool().allocate_or_fail(capacity_), capacity_}
                                  : pool().take(capacity_);
    address_ = block.address;
    capacity_ = block.capacity;
  }
  ASAN_POISON_MEMORY_REGION(address_, capacity_);
  ASAN_UNPOISON_MEMORY_REGION(address_, bytes);
}

void Block::release() {
  if (capacity_ < smallest_pooled) return small_blocks.give_back(address_, capacity_);
  ASAN_POISON_MEMORY_REGION(address_, capacity_);
  const std::scoped_lock lock(process_mutex());
  pool().give_back({address_, capacity_});
}

}  // namespace spool
