#pragma once

#include <cstddef>

#include "kernels/rows.hpp"

namespace spool::kernels {

/// As `nn::Weights`.
enum class Held : uint8_t { Float32, BFloat16, Int8 };

/// A matrix that never changes, row after row. A row is padded with zeros to whole groups. In Int8,
/// its elements are followed by a bfloat16 scale for each group.
struct Frozen {
  static constexpr int64_t group = 32;

  constexpr int64_t groups() const { return (columns + group - 1) / group; }
  constexpr int64_t row_bytes() const {
    return groups() * (form == Held::Int8       ? group + 2
                       : form == Held::BFloat16 ? 2 * group
                                                : 4 * group);
  }
  std::byte* row(int64_t i) const { return data + i * row_bytes(); }

  Held form;
  int64_t rows;
  int64_t columns;
  std::byte* data;
};

/// Sets one row, from `columns` floats. For Int8 they must be finite.
void set_row(const Frozen& w, int64_t row, const float* values);
/// The inverse.
void get_row(const Frozen& w, int64_t row, float* values);

/// `y = x wᵀ` if `transposed`, and otherwise `y = x w`. Both have `count` contiguous rows.
void multiply_frozen(const Frozen& w, bool transposed, const float* x, int64_t count, float* y);

}  // namespace spool::kernels
