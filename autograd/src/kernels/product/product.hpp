#pragma once

#include <optional>

#include "kernels/pointers.hpp"
#include "kernels/product/bfloat16.hpp"

namespace spool::kernels {

class PanelCache;

/// A row-major matrix whose rows start `stride` apart, to be read as it is or transposed.
struct Matrix {
  In data;
  int64_t stride;
  bool transposed = false;
};

/// `[rows, depth] × [depth, columns]`, with the result's rows `stride` apart.
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix a;
  Matrix b;
  Out result;
  int64_t stride;
  bool accumulate = false;
  /// `[columns]`, added to each row of a result that is not accumulated; or null.
  In bias{};
  /// Where the packed form of `b` may be kept, and the version of its storage.
  PanelCache* cache = nullptr;
  uint64_t version = 0;
  /// For a part of a product, which rounds as the whole does.
  std::optional<Rounding> rounding{};
};

/// Floats only. Shares the work among threads, and gives large parts to OpenBLAS where it can.
void multiply(DType dtype, const Product& product);

/// The same with spool's own tile, on the calling thread.
void multiply_with_panels(DType dtype, const Product& product, Rounding rounding = Rounding::None);

}  // namespace spool::kernels
