#pragma once

#include <memory>
#include <tuple>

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
  };

  /// `result = a × b`, on the calling thread.
  void multiply(const Use& use) const;

 private:
  int64_t depth_;
  int64_t columns_;
  Scratch<T> packed_;
};

/// Keeps the panels that were last made of one weight, until it changes. Threads may share it.
class PanelCache {
 public:
  /// The panels of `weight`ᵀ, where `weight` is `[out, in]`. `version` changes at each write to it.
  template <class T>
  std::shared_ptr<const Panels<T>> get(const T* weight, int64_t out, int64_t in, uint64_t version);

 private:
  /// The arguments, and the SIMD target.
  std::tuple<const void*, int64_t, int64_t, uint64_t, int64_t> made_from_;
  std::shared_ptr<const void> panels_;
};

/// A contiguous `[out, in]` weight, or none, with the place where its panels are kept.
struct Weight : In {
  PanelCache* cache = nullptr;
  uint64_t version = 0;

  template <class T>
  std::shared_ptr<const Panels<T>> panels(int64_t out, int64_t in) const {
    return given() ? cache->get<T>(*this, out, in, version) : nullptr;
  }
};

}  // namespace spool::kernels
