#pragma once

#include <cstdint>

#include "spool/autograd/dtype.hpp"

// Kernels take a DType and untyped arrays, so that their callers need no templates.
namespace spool::kernels {

/// An array that a kernel reads, or null.
struct In {
  const void* address = nullptr;

  template <Element T>
  operator const T*() const {
    return static_cast<const T*>(address);
  }
  bool given() const { return address != nullptr; }
  In plus(int64_t elements, DType dtype) const {
    return {static_cast<const char*>(address) + elements * element_size(dtype)};
  }
};

/// An array that a kernel writes, or null.
struct Out {
  void* address = nullptr;

  template <Element T>
  operator T*() const {
    return static_cast<T*>(address);
  }
  operator In() const { return {address}; }
  bool given() const { return address != nullptr; }
  Out plus(int64_t elements, DType dtype) const {
    return {static_cast<char*>(address) + elements * element_size(dtype)};
  }
};

/// A row-major array seen around one dim: `[outer, size, inner]`.
struct Axis {
  int64_t outer;
  int64_t size;
  int64_t inner;

  /// Calls `f(offset of its first element)` for each line along the dim, whose step is `inner`.
  template <class F>
  void for_each_line(const F& f) const {
    for (int64_t o = 0; o < outer; ++o) {
      for (int64_t i = 0; i < inner; ++i) f(o * size * inner + i);
    }
  }
};

}  // namespace spool::kernels
