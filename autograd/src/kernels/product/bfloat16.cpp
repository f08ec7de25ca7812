#include "kernels/product/bfloat16.hpp"

#include <atomic>

#include "kernels/product/matrix_unit.hpp"
#include "kernels/simd/dispatch.hpp"
#include "spool/autograd/runtime.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/bfloat16.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

/// The nearest bfloat16, with ties to even, in the upper half of each lane. A finite number stays
/// finite.
HWY_INLINE Vec<uint32_t> rounded(Vec<float> x) {
  const Tag<uint32_t> d;
  const Vec<uint32_t> bits =
      hn::BitCast(d, x + splat<float>(0));  // so any NaN shows in its upper half
  const Vec<uint32_t> odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1));
  const auto has_room = hn::RebindMask(d, hn::Abs(x) < splat<float>(0x1.FEp127));
  const Vec<uint32_t> nudge = hn::IfThenElseZero(has_room, odd + hn::Set(d, 0x7FFF));
  return hn::And(bits + nudge, hn::Set(d, 0xFFFF0000));
}

template <int Plane>
HWY_INLINE Vec<uint32_t> plane_of(Vec<float> x) {
  if constexpr (Plane == 0) return rounded(x);
  return rounded(hn::IfThenElseZero(hn::IsFinite(x), x - hn::BitCast(Tag<float>(), rounded(x))));
}

/// `count` pairs, of which the first `lows` have a lower half.
template <int Plane>
void round_row(const float* high, const float* low, int64_t count, int64_t lows, float* pairs) {
  for (const auto s : Slots<float>{count}) {
    const Vec<float> second = s.at < lows ? Slot<float>{s.at, lows}.load(low) : splat<float>(0);
    const Vec<uint32_t> both =
        hn::Or(plane_of<Plane>(s.load(high)), hn::ShiftRight<16>(plane_of<Plane>(second)));
    s.store(pairs, hn::BitCast(Tag<float>(), both));
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
namespace {

bool multiplies_pairs() {
#if HWY_ARCH_X86
  // On a CPU that has the matrix unit, this instruction is slower than Float32.
  if (simd_target() == HWY_AVX3)
    return __builtin_cpu_supports("avx512bf16") &&
           (emulated == Emulated::Pairs || !cpu_has_matrix_unit());
#endif
  return emulated == Emulated::Pairs;
}

}  // namespace

Rounding rounding_for(int64_t depth, int64_t columns) {
  constexpr int64_t least = 64;  // each element that is rounded must be used often enough to pay
  const Precision wanted = precision;
  if (wanted == Precision::Highest || depth < least || columns < least) return Rounding::None;
  if (emulated == Emulated::Tiles || (emulated == Emulated::Nothing && may_use_matrix_unit()))
    return wanted == Precision::Medium ? Rounding::Tiles : Rounding::SplitTiles;
  return wanted == Precision::Medium && multiplies_pairs() ? Rounding::Pairs : Rounding::None;
}

void round_to_pairs(Rows<const float> from, int64_t lines, int64_t depth, bool depth_first,
                    Rows<float> to, int64_t plane) {
  const auto round_row = plane == 0 ? SPOOL_BUILD_OF(round_row<0>) : SPOOL_BUILD_OF(round_row<1>);
  const int64_t half = pairs_in(depth);
  for (int64_t i = 0; i < (depth_first ? half : lines); ++i) {
    if (!depth_first) {
      round_row(from[i], from[i] + half, half, depth - half, to[i]);
    } else if (i + half < depth) {
      round_row(from[i], from[i + half], lines, lines, to[i]);
    } else {
      round_row(from[i], nullptr, lines, 0, to[i]);
    }
  }
}

}  // namespace spool::kernels
#endif
