#pragma once

#include <array>
#include <memory>
#include <vector>

#include "kernels/memory.hpp"
#include "kernels/pointers.hpp"
#include "kernels/rows.hpp"

namespace spool::kernels {

/// The right-hand side of many small products, laid out once in panels a few vectors wide.
/// OpenBLAS repacks at every call, which dominates when the left-hand side has few rows.
template <class T>
class Panels {
 public:
  /// Packs `b`, which is `[depth, columns]`, or `[columns, depth]` if `transposed`.
  Panels(Rows<const T> b, int64_t depth, int64_t columns, bool transposed);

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
  int64_t depth_;
  int64_t columns_;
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
    /// The arguments, and the SIMD target.
    std::array<int64_t, 6> made_from;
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
