#include "kernels/walk.hpp"

#include <algorithm>

namespace spool::kernels {
namespace {

/// Narrow rows are read downwards, a piece at a time so that the next column finds it cached.
void by_columns(const Plane& plane, const std::function<void(const Plane&)>& body) {
  constexpr int64_t piece = 512;
  Plane turned{{plane.first.start, plane.stride}, plane.first.step, plane.first.count};
  for (int64_t done = 0; done < plane.rows; done += piece) {
    turned.first.count = std::min(piece, plane.rows - done);
    body(turned);
    for (size_t a = 0; a < plane.stride.size(); ++a)
      turned.first.start[a] += piece * plane.stride[a];
  }
}

}  // namespace

void for_each_plane(const Dims& shape, std::initializer_list<const Dims*> strides,
                    const std::function<void(const Plane&)>& body) {
  struct Loop {
    Offsets step{};
    int64_t count = 1;
    int64_t done = 0;
  };
  // Innermost first. Dims that every array lays out end to end are merged.
  std::array<Loop, Dims::capacity> loops;
  size_t depth = 0;
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (shape[dim] == 0) return;
    if (shape[dim] == 1) continue;
    Loop loop{.count = shape[dim]};
    bool merges = depth > 0;
    for (size_t a = 0; a < strides.size(); ++a) {
      loop.step[a] = (*strides.begin()[a])[dim];
      merges = merges && loop.step[a] == loops[depth - 1].step[a] * loops[depth - 1].count;
    }
    if (merges) {
      loops[depth - 1].count *= loop.count;
    } else {
      loops[depth++] = loop;
    }
  }

  Plane plane{{{}, loops[0].step, loops[0].count}, loops[1].step, loops[1].count};
  const bool is_narrow = plane.first.count < std::min(narrow_row, plane.rows);
  for (size_t level = 0; level < std::max<size_t>(depth, 1);) {
    is_narrow ? by_columns(plane, body) : body(plane);
    for (level = 2; level < depth; ++level) {
      Loop& loop = loops[level];
      const bool carries = ++loop.done == loop.count;
      const int64_t move = carries ? 1 - loop.count : 1;
      for (size_t a = 0; a < strides.size(); ++a) plane.first.start[a] += move * loop.step[a];
      if (!carries) break;
      loop.done = 0;
    }
  }
}

}  // namespace spool::kernels
