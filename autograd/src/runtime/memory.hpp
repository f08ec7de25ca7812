#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace spool {

/// Owns uninitialised memory. Blocks start on a cache line and are kept for reuse, because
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

/// Gives a container the memory of Blocks. Each lies in a cache line before its own elements.
template <class T>
struct BlockAllocator {
  using value_type = T;

  BlockAllocator() = default;
  template <class U>
  BlockAllocator(const BlockAllocator<U>& /*other*/) {}

  T* allocate(size_t count) {
    Block block(static_cast<int64_t>(64 + count * sizeof(T)));
    auto* const start = static_cast<std::byte*>(block.address());
    new (start) Block(std::move(block));
    return reinterpret_cast<T*>(start + 64);
  }
  void deallocate(T* elements, size_t /*count*/) {
    const Block freed =
        std::move(*reinterpret_cast<Block*>(reinterpret_cast<std::byte*>(elements) - 64));
  }
  bool operator==(const BlockAllocator&) const = default;
};

}  // namespace spool
