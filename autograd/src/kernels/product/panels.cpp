#include "kernels/product/panels.hpp"

#include <optional>
#include <utility>

#include "kernels/elementwise/transpose.hpp"
#include "kernels/product/tiles.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/fork.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/panels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

// A tile's sums, one row of the panel and one element of `a` all stay in registers.
constexpr int registers =
    (HWY_TARGET & (HWY_AVX3 | HWY_NEON | HWY_NEON_WITHOUT_AES)) != 0 ? 32 : 16;
constexpr int tile_rows = 6;
constexpr int tile_vectors = (registers - 1) / (tile_rows + 1);
// A tile this short has too few sums to hide a multiply-add's latency, so it takes two panels.
constexpr int short_rows = 2;

template <class T>
constexpr int64_t panel_columns = tile_vectors * lanes<T>;

template <class T>
constexpr int64_t vectors_for(int64_t columns) {
  return (columns + lanes<T> - 1) / lanes<T>;
}

template <class T>
void pack(Rows<const T> b, int64_t depth, int64_t columns, bool transposed, T* packed) {
  for (int64_t first = 0; first < columns; first += panel_columns<T>) {
    const int64_t count = std::min(panel_columns<T>, columns - first);
    const Rows<T> panel{packed + first * depth, vectors_for<T>(count) * lanes<T>};
    if (!transposed) {
      for (int64_t k = 0; k < depth; ++k) {
        for (const auto s : Slots<T>{count})
          hn::StoreU(s.load(b[k] + first), Tag<T>(), panel[k] + s.at);
      }
      continue;
    }
    if (count < panel.stride) std::fill_n(panel.data, depth * panel.stride, T{0});
    transpose(dtype_of<T>(), count, depth, {b[first]}, b.stride, {panel.data}, panel.stride);
  }
}

/// A tile's arithmetic on plain numbers.
template <class Element>
struct Plain {
  using T = Element;
  static HWY_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> sum) {
    return hn::MulAdd(a, b, sum);
  }
};

/// The same on pairs of bfloat16s.
struct Paired {
  using T = float;
  static HWY_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> sum) {
#if HWY_TARGET == HWY_AVX3
    // The intrinsic would need a further build of every kernel.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
#else
    // The instruction's twin, but that it keeps subnormal numbers.
    return hn::MulAdd(half<0>(a), half<0>(b), hn::MulAdd(half<16>(a), half<16>(b), sum));
#endif
  }

  template <int FirstBit>
  static HWY_INLINE Vec<T> half(Vec<T> pairs) {
    const Vec<uint32_t> bits = hn::BitCast(Tag<uint32_t>(), pairs);
    return hn::BitCast(Tag<T>(), hn::ShiftLeft<16>(hn::ShiftRight<FirstBit>(bits)));
  }
};

template <class T>
struct Tile {
  const T* a;
  int64_t row_step;
  int64_t depth_step;
  const T* panel;
  int64_t depth;
  Rows<T> result;
  int64_t columns;
  /// What is added to the product, if anything: the result so far, or a bias.
  Rows<const T> addend;
};

/// `Height` rows by `Width` vectors, which may lie in more than one panel.
template <class Math, int Height, int Width, class T>
HWY_NOINLINE void multiply_tile(const Tile<T>& tile) {
  constexpr int in_panel = std::min(Width, tile_vectors);
  Vec<T> sums[Height][Width];
  HWY_UNROLL(8) for (int r = 0; r < Height; ++r) {
    HWY_UNROLL(8) for (int v = 0; v < Width; ++v) sums[r][v] = splat<T>(0);
  }
  const T* a = tile.a;
  const T* panel = tile.panel;
  for (int64_t k = 0; k < tile.depth; ++k, a += tile.depth_step, panel += in_panel * lanes<T>) {
    Vec<T> b[Width];
    HWY_UNROLL(8) for (int v = 0; v < Width; ++v) {
      b[v] = hn::LoadU(
          Tag<T>(), panel + v / in_panel * panel_columns<T> * tile.depth + v % in_panel * lanes<T>);
    }
    HWY_UNROLL(8) for (int r = 0; r < Height; ++r) {
      const Vec<T> element = hn::Set(Tag<T>(), a[r * tile.row_step]);
      HWY_UNROLL(8)
      for (int v = 0; v < Width; ++v) sums[r][v] = Math::multiply_add(element, b[v], sums[r][v]);
    }
  }
  HWY_UNROLL(8) for (int r = 0; r < Height; ++r) {
    T* row = tile.result[r];
    HWY_UNROLL(8) for (int v = 0; v < Width; ++v) {
      const Slot<T> s{v * lanes<T>, v + 1 < Width ? Width * lanes<T> : tile.columns};
      s.store(row, tile.addend.given() ? s.load(tile.addend[r]) + sums[r][v] : sums[r][v]);
    }
  }
}

/// Finds the instance of `multiply_tile` that has this size.
template <class Math, int Height = tile_rows, int Width = tile_vectors, class T>
HWY_INLINE void multiply_tile_of(int64_t height, int64_t width, const Tile<T>& tile) {
  if constexpr (Width == tile_vectors && Height <= short_rows) {
    if (height == Height && width > Width) return multiply_tile<Math, Height, 2 * Width>(tile);
  }
  if constexpr (Width > 1 && Height == tile_rows) {
    if (width < Width) return multiply_tile_of<Math, Height, Width - 1>(height, width, tile);
  }
  if constexpr (Height > 1) {
    if (height < Height) return multiply_tile_of<Math, Height - 1, Width>(height, width, tile);
  }
  multiply_tile<Math, Height, Width>(tile);
}

template <class Math, class T>
void multiply_block(const typename Panels<T>::Use& use, const T* packed, int64_t depth,
                    int64_t columns) {
  const int64_t row_step = use.transposed ? 1 : use.a.stride;
  const int64_t depth_step = use.transposed ? use.a.stride : 1;
  for (int64_t first = 0, count = 0; first < columns; first += count) {
    const bool two_panels = use.rows <= short_rows && columns - first >= 2 * panel_columns<T>;
    count = two_panels ? 2 * panel_columns<T> : std::min(panel_columns<T>, columns - first);
    for (int64_t row = 0; row < use.rows;) {
      // Seven rows go as 4 and 3: a tile of one row would wait on memory.
      const int64_t left = use.rows - row;
      const int64_t height = left >= 2 * int64_t{tile_rows} ? tile_rows
                             : left > tile_rows             ? (left + 1) / 2
                                                            : left;
      const Rows<T> result{use.result[row] + first, use.result.stride};
      const Rows<const T> bias{use.bias != nullptr ? use.bias + first : nullptr, 0};
      multiply_tile_of<Math>(
          height, vectors_for<T>(count),
          Tile<T>{use.a.data + row * row_step, row_step, depth_step, packed + first * depth, depth,
                  result, count, use.accumulate ? Rows<const T>(result) : bias});
      row += height;
    }
  }
}

template <class T>
void multiply(const typename Panels<T>::Use& use, const T* packed, int64_t depth, int64_t columns,
              bool rounded) {
  constexpr int64_t block = 16 * int64_t{tile_rows};  // rows that stay cached as the panels go by
  // A transposed left side has a cache line for each step in depth. If they are far apart they
  // evict each other, so a block that several panels will read is copied together first.
  std::optional<Scratch<T>> copied;
  if (rounded || (use.transposed && use.a.stride >= 2 * block && columns > panel_columns<T>))
    copied.emplace(depth * std::min(use.rows, 2 * block));
  for (int64_t row = 0, rows = 0; row < use.rows; row += rows) {
    typename Panels<T>::Use part = use;
    part.rows = rows = use.rows - row < 2 * block ? use.rows - row : block;
    part.a.data += row * (use.transposed ? 1 : use.a.stride);
    part.result = use.result.from(row);
    if (copied) {
      const Rows<T> copy{copied->data(), use.transposed ? rows : pairs_in(depth)};
      const Rows<const T> original = std::exchange(part.a, copy);
      if constexpr (std::same_as<T, float>) {
        if (rounded) {
          round_to_pairs(original, rows, depth, use.transposed, copy);
          multiply_block<Paired>(part, packed, pairs_in(depth), columns);
          continue;
        }
      }
      copy_rows(original, copy, depth, rows);
    }
    multiply_block<Plain<T>>(part, packed, depth, columns);
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

/// The most columns of padding, for a vector or for a pair of the matrix unit's tiles.
constexpr int64_t most_padding = 32;

template <class T>
int64_t Panels<T>::packed_depth() const {
  if (planes() > 0) return tiled_depth(depth_, planes());
  return rounding_ == Rounding::Pairs ? pairs_in(depth_) : depth_;
}

template <class T>
Panels<T>::Panels(Rows<const T> b, int64_t depth, int64_t columns, bool transposed,
                  Rounding rounding)
    : depth_(depth),
      columns_(columns),
      rounding_(rounding),
      packed_(packed_depth() * (columns + most_padding)) {
  std::optional<Scratch<T>> pairs;
  if constexpr (std::same_as<T, float>) {
    if (planes() > 0) {
      pack_tiles(b, depth, columns, transposed, planes(), packed_.data());
      return;
    }
    if (rounding == Rounding::Pairs) {
      const Rows<T> to{pairs.emplace(packed_depth() * columns).data(),
                       transposed ? packed_depth() : columns};
      round_to_pairs(std::exchange(b, to), columns, depth, !transposed, to);
    }
  }
  SPOOL_BUILD_OF(pack<T>)(b, packed_depth(), columns, transposed, packed_.data());
}

template <class T>
void Panels<T>::multiply(Use use, int64_t begin, int64_t end) const {
  use.result.data += begin;
  if (use.bias != nullptr) use.bias += begin;
  const T* const first = packed_.data() + begin * packed_depth();
  if constexpr (std::same_as<T, float>) {
    if (planes() > 0) return multiply_tiles(use, first, depth_, end - begin, planes());
  }
  SPOOL_BUILD_OF(multiply<T>)(use, first, depth_, end - begin, rounding_ == Rounding::Pairs);
}

template <class T>
std::shared_ptr<const Panels<T>> PanelCache::get(Rows<const T> b, int64_t depth, int64_t columns,
                                                 bool transposed, uint64_t version,
                                                 bool if_reused) {
  constexpr size_t most_kept = 8;  // each gate of a weight, for forward and for backward
  const Rounding rounding = Panels<T>::rounding_of(depth, columns);
  const std::array<int64_t, 7> wanted{reinterpret_cast<intptr_t>(b.data),
                                      b.stride,
                                      depth,
                                      columns,
                                      transposed ? 1 : 0,
                                      simd_target(),
                                      static_cast<int64_t>(rounding)};
  const auto find = [&] { return std::ranges::find(kept_, wanted, &Kept::made_from); };
  {
    // Panels are made and freed outside the lock, which their memory needs too.
    std::vector<Kept> stale;
    const std::scoped_lock lock(process_mutex());
    if (std::exchange(version_, version) != version) stale.swap(kept_);
    const auto found = find();
    if (found != kept_.end() && found->panels)
      return std::static_pointer_cast<const Panels<T>>(found->panels);
    if (found == kept_.end()) {
      if (kept_.size() < most_kept) kept_.push_back({wanted, nullptr});
      if (if_reused) return nullptr;
    }
  }
  auto made = std::make_shared<const Panels<T>>(b, depth, columns, transposed, rounding);
  const std::scoped_lock lock(process_mutex());
  if (const auto found = find(); found != kept_.end() && !found->panels) found->panels = made;
  return made;
}

template class Panels<float>;
template class Panels<double>;
template std::shared_ptr<const Panels<float>> PanelCache::get(Rows<const float>, int64_t, int64_t,
                                                              bool, uint64_t, bool);
template std::shared_ptr<const Panels<double>> PanelCache::get(Rows<const double>, int64_t, int64_t,
                                                               bool, uint64_t, bool);

}  // namespace spool::kernels
#endif
