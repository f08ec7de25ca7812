#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace spool::kernels {

/// Owns uninitialised memory. Large blocks start on a cache line and are kept for reuse, because
/// the first touch of a fresh page costs more than the arithmetic done on it.
class Block {
 public:
  Block() = default;
  explicit Block(int64_t bytes);
  Block(Block&& other) noexcept
      : address_(std::exchange(other.address_, nullptr)), capacity_(other.capacity_) {}
  Block& operator=(Block&& other) noexcept {
    std::swap(address_, other.address_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Block() {
    if (address_ != nullptr) release();
  }

  void* address() const { return address_; }

 private:
  void release();

  void* address_ = nullptr;
  size_t capacity_ = 0;
};

/// A kernel's temporary array.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : block_(count * int64_t{sizeof(T)}) {}
  Scratch(int64_t count, T value) : Scratch(count) { std::fill_n(data(), count, value); }

  T* data() const { return static_cast<T*>(block_.address()); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  Block block_;
};

}  // namespace spool::kernels
