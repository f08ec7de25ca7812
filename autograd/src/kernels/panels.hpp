#pragma once

#include "kernels/memory.hpp"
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

}  // namespace spool::kernels
