#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

namespace spool::detail {

/// A growing array whose first `N` elements need no allocation. It neither copies nor moves.
template <class T, size_t N>
class InlineVector {
 public:
  InlineVector() {}  // NOLINT(modernize-use-equals-default): that would zero the buffer
  InlineVector(const InlineVector&) = delete;
  InlineVector& operator=(const InlineVector&) = delete;
  ~InlineVector() { clear(); }

  size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t i) const { return data_[i]; }

  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) move_to(4 * size_);
    T* element = new (data_ + size_) T{std::forward<Args>(args)...};
    ++size_;
    return *element;
  }

  void reserve(size_t capacity) {
    if (capacity > capacity_) move_to(capacity);
  }

  void clear() {
    std::destroy_n(data_, size_);
    if (capacity_ > N) std::allocator<T>().deallocate(data_, capacity_);
    data_ = local();
    size_ = 0;
    capacity_ = N;
  }

 private:
  T* local() { return reinterpret_cast<T*>(&buffer_); }

  void move_to(size_t capacity) {
    const size_t count = size_;
    T* larger = std::allocator<T>().allocate(capacity);
    std::uninitialized_move_n(data_, count, larger);
    clear();
    data_ = larger;
    size_ = count;
    capacity_ = capacity;
  }

  T* data_ = local();
  size_t size_ = 0;
  size_t capacity_ = N;
  alignas(T) std::array<std::byte, N * sizeof(T)> buffer_;
};

}  // namespace spool::detail
