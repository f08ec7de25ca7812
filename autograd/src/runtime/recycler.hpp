#pragma once

#include <memory>
#include <utility>

#include "runtime/poison.hpp"
#include "runtime/prefetch.hpp"

namespace spool {

/// An allocator of single objects that keeps freed ones for its thread to use again. Each op makes
/// and frees several, and malloc's own cache holds only seven of a size.
template <class T>
class Recycler {
 public:
  using value_type = T;

  Recycler() = default;
  template <class U>
  Recycler(const Recycler<U>& /*other*/) {}

  T* allocate(size_t /*one*/) {
    return spares == nullptr ? std::allocator<T>().allocate(1) : take();
  }

  void deallocate(T* object, size_t /*one*/) {
    thread_local const Closer closer;
    if (room == 0) return std::allocator<T>().deallocate(object, 1);
    --room;
    spares = new (object) Spare{spares};
    ASAN_POISON_MEMORY_REGION(spares + 1, sizeof(T) - sizeof(Spare));
  }

  bool operator==(const Recycler&) const = default;

 private:
  struct Spare {
    Spare* next;
  };

  /// Frees the spares when their thread ends. Objects that outlast it go straight to the heap.
  struct Closer {
    ~Closer() {
      while (spares != nullptr) std::allocator<T>().deallocate(take(), 1);
      room = 0;
    }
  };

  static T* take() {
    ++room;
    ASAN_UNPOISON_MEMORY_REGION(spares, sizeof(T));
    prefetch(spares->next, sizeof(T));
    return reinterpret_cast<T*>(std::exchange(spares, spares->next));
  }

  static inline thread_local Spare* spares = nullptr;
  static inline thread_local size_t room = (size_t{16} << 20) / sizeof(T);
};

/// `std::make_shared`, from a Recycler.
template <class T, class... Args>
std::shared_ptr<T> make_recycled(Args&&... args) {
  return std::allocate_shared<T>(Recycler<T>(), std::forward<Args>(args)...);
}

}  // namespace spool
