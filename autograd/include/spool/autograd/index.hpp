#pragma once

#include "spool/autograd/tensor.hpp"

/// What goes between a tensor's square brackets. The names are libtorch's.
namespace spool::indexing {

/// Adds a dim of size 1. In a Slice, it is a bound that is left out.
inline constexpr std::nullopt_t None = std::nullopt;  // NOLINT(readability-identifier-naming)

struct EllipsisType {};
/// Python's `...`: all the dims that the other indices leave.
inline constexpr EllipsisType Ellipsis;  // NOLINT(readability-identifier-naming)

/// Python's `start:stop:step`, so `Slice()` is `:` and `Slice(1)` is `1:`.
struct Slice {
  explicit Slice(std::optional<int64_t> from = None, std::optional<int64_t> to = None,
                 std::optional<int64_t> by = None)
      : start(from.value_or(0)), stop(to.value_or(INT64_MAX)), step(by.value_or(1)) {}

  int64_t start;
  int64_t stop;
  int64_t step;
};

/// One of those, a position, Int64 positions or a Bool mask. Negative positions count from the end.
class Index {
 public:
  Index(int64_t position) : kind(Kind::Position), slice(position) {}
  template <detail::NotADim T>
  Index(T position) = delete;  // an index is an integer, a tensor, a Slice, None or Ellipsis
  Index(const Slice& range) : kind(Kind::Range), slice(range) {}
  Index(std::nullopt_t /*none*/) : kind(Kind::NewDim) {}
  Index(EllipsisType /*ellipsis*/) : kind(Kind::Rest) {}
  Index(Tensor positions) : kind(Kind::Picks), picks(std::move(positions)) {}
  Index(const std::vector<int64_t>& positions);

  /// @cond
  enum class Kind : uint8_t { Position, Range, NewDim, Rest, Picks } kind;
  Slice slice;
  Tensor picks;
  /// @endcond
};

}  // namespace spool::indexing
