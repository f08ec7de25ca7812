#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string_view>

#include "spool/autograd/printable.hpp"

namespace spool {

/// The type of a tensor's elements, in the order that promotion follows.
enum class DType : uint8_t { Bool, Int64, Float32, Float64 };

std::string_view to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

constexpr bool is_floating(DType dtype) { return dtype >= DType::Float32; }

/// The bytes that one element takes.
constexpr int64_t element_size(DType dtype) {
  if (dtype == DType::Bool) return 1;
  return dtype == DType::Float32 ? 4 : 8;
}

/// Any built-in number, `bool` included.
template <class T>
concept Number = std::integral<T> || std::floating_point<T>;

/// The C++ types that tensors store.
template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, int64_t> || std::same_as<T, float> ||
                  std::same_as<T, double>;

namespace detail {
/// The element type that holds a `T`.
template <Number T>
using Stored =
    std::conditional_t<Element<T>, T, std::conditional_t<std::integral<T>, int64_t, double>>;
}  // namespace detail

/// The dtype that holds a `T`.
template <Number T>
constexpr DType dtype_of() {
  if (std::same_as<T, bool>) return DType::Bool;
  if (std::integral<T>) return DType::Int64;
  return std::same_as<T, float> ? DType::Float32 : DType::Float64;
}

/// Calls `f(T{})` with the C++ type that `dtype` stands for.
template <class F>
decltype(auto) with_element_type(DType dtype, const F& f) {
  if (dtype == DType::Float32) return f(float{});
  if (dtype == DType::Float64) return f(double{});
  if (dtype == DType::Int64) return f(int64_t{});
  return f(bool{});
}

}  // namespace spool

template <>
struct fmt::formatter<spool::DType> : spool::detail::ToStringFormatter {};
