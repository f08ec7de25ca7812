#pragma once

#include <cstddef>

namespace spool {

/// Asks for memory that will soon be used. A long tape outgrows the cache, and then waiting for
/// each small object in turn is most of its time. Any address will do, null too.
inline void prefetch(const void* address, size_t bytes) {
  for (size_t at = 0; at < bytes && address != nullptr; at += 64)
    __builtin_prefetch(static_cast<const char*>(address) + at);
  asm volatile("");  // or GCC finds that a function which only fetches does nothing, and drops it
}

template <class T>
void prefetch(const T* object) {
  prefetch(object, sizeof(T));
}

}  // namespace spool
