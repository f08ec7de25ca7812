#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <vector>

#include "kernels/pointers.hpp"
#include "kernels/product/bfloat16.hpp"
#include "kernels/rows.hpp"
#include "runtime/memory.hpp"

namespace spool::kernels {

/// The right-hand side of many small products, laid out once in panels a few vectors wide.
/// OpenBLAS repacks at every call, which dominates when the left-hand side has few rows.
template <class T>
class Panels {
 public:
  /// Packs `b`, which is `[depth, columns]`, or `[columns, depth]` if `transposed`.
  Panels(Rows<const T> b, int64_t depth, int64_t columns, bool transposed)
      : Panels(b, depth, columns, transposed, rounding_of(depth, columns)) {}
  /// For a part of a product, which rounds as the whole does.
  Panels(Rows<const T> b, int64_t depth, int64_t columns, bool transposed, Rounding rounding);

  static Rounding rounding_of(int64_t depth, int64_t columns) {
    return std::same_as<T, float> ? rounding_for(depth, columns) : Rounding::None;
  }

  struct Use {
    /// `[rows, depth]`, or `[depth, rows]` if `transposed`.
    Rows<const T> a;
    int64_t rows;
    Rows<T> result;
    bool accumulate = false;
    bool transposed = false;
    /// `[columns]`, added to each row of a result that is not accumulated.
    const T* bias = nullptr;
  };

  /// `result = a × b`, on the calling thread.
  void multiply(const Use& use) const { multiply(use, 0, columns_); }
  /// The same for columns `begin` to `end` only. `begin` is a multiple of `column_unit`.
  void multiply(Use use, int64_t begin, int64_t end) const;
  static constexpr int64_t column_unit = 128;

 private:
  /// 0, unless it is for the matrix unit.
  int64_t planes() const {
    return rounding_ == Rounding::SplitTiles ? 2 : rounding_ == Rounding::Tiles ? 1 : 0;
  }
  /// The elements that each column takes, which hold pairs if they are rounded.
  int64_t packed_depth() const;

  int64_t depth_;
  int64_t columns_;
  Rounding rounding_;
  Scratch<T> packed_;
};

/// Keeps the panels that were made of one storage's matrices, until it changes. Threads may share
/// it.
class PanelCache {
 public:
  /// As the constructor of Panels. `version` changes at each write to the storage. With
  /// `if_reused`, the first request is only noted, and gives null.
  template <class T>
  std::shared_ptr<const Panels<T>> get(Rows<const T> b, int64_t depth, int64_t columns,
                                       bool transposed, uint64_t version, bool if_reused = false);

 private:
  struct Kept {
    /// The arguments, the SIMD target and the precision.
    std::array<int64_t, 7> made_from;
    std::shared_ptr<const void> panels;
  };
  uint64_t version_ = 0;
  std::vector<Kept> kept_;
};

/// A contiguous `[out, in]` weight, or none, with the place where its panels are kept.
struct Weight : In {
  PanelCache* cache = nullptr;
  uint64_t version = 0;

  template <class T>
  std::shared_ptr<const Panels<T>> panels(int64_t out, int64_t in) const {
    return given() ? cache->get<T>({*this, in}, in, out, true, version) : nullptr;
  }
};

}  // namespace spool::kernels
