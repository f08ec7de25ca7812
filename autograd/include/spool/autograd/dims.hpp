#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "spool/autograd/printable.hpp"

namespace spool {

/// A shape or a list of dims: up to `capacity` integers, held without allocating.
class Dims {
 public:
  using value_type = int64_t;
  static constexpr size_t capacity = 8;

  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  Dims(const std::vector<int64_t>& values) : Dims(std::span(values)) {}
  explicit Dims(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }
  operator std::vector<int64_t>() const { return {begin(), end()}; }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }
  int64_t operator[](size_t i) const& { return values_[checked(i)]; }
  int64_t& operator[](size_t i) & { return values_[checked(i)]; }
  int64_t back() const { return (*this)[size_ - 1]; }

  void push_back(int64_t value) {
    if (size_ == capacity) throw_full();
    values_[size_++] = value;
  }

  /// The values from index `first` on.
  Dims from(size_t first) const;
  /// The first `count` values.
  Dims first(size_t count) const;
  /// A copy with `value` at index `i`.
  Dims with(size_t i, int64_t value) const;
  /// These values, then `more`.
  Dims followed_by(const Dims& more) const;
  /// The number of elements in a tensor of this shape.
  int64_t product() const;

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (size_t i = 0; i < a.size_; ++i) {
      if (a.values_[i] != b.values_[i]) return false;
    }
    return true;
  }

 private:
  size_t checked(size_t i) const {
    if (i >= size_) throw_out_of_range(i);
    return i;
  }
  [[noreturn]] static void throw_full();
  [[noreturn]] void throw_out_of_range(size_t i) const;

  std::array<int64_t, capacity> values_{};
  size_t size_ = 0;
};

namespace detail {
/// C++ would turn these into a dim, where PyTorch reads them as a bound or a flag.
template <class T>
concept NotADim = std::floating_point<T> || std::same_as<T, bool>;
}  // namespace detail

/// The dims that an op works along: one, or a list. An empty list means all of them.
struct DimList : Dims {
  using Dims::Dims;
  DimList(int64_t dim) : Dims{dim} {}
  template <detail::NotADim T>
  DimList(T dim) = delete;  // a dim is an integer; options go in braces after it
  DimList(const Dims& dims) : Dims(dims) {}
};

std::string to_string(const Dims& dims);
std::ostream& operator<<(std::ostream& out, const Dims& dims);

}  // namespace spool

template <>
struct fmt::formatter<spool::Dims> : spool::detail::ToStringFormatter {};
