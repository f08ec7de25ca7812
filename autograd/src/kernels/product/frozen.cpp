// Products with a frozen matrix. A few rows of input read it as it is, at the speed of memory. For
// more, each block of it is widened and goes to the ordinary product.
#include "kernels/product/frozen.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/product/product.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/frozen.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t group = Frozen::group;

/// A vector of a row's elements, from number `at` on. Integers still lack their scale.
template <Held Form>
HWY_INLINE Vec<float> widened(const std::byte* row, int64_t at) {
  const Tag<int32_t> words;
  if constexpr (Form == Held::Float32) {
    return hn::LoadU(Tag<float>(), reinterpret_cast<const float*>(row) + at);
  } else if constexpr (Form == Held::BFloat16) {
    const auto halves =
        hn::LoadU(hn::Rebind<uint16_t, Tag<float>>(), reinterpret_cast<const uint16_t*>(row) + at);
    return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::PromoteTo(words, halves)));
  } else {
    const auto bytes =
        hn::LoadU(hn::Rebind<int8_t, Tag<float>>(), reinterpret_cast<const int8_t*>(row) + at);
    return hn::ConvertTo(Tag<float>(), hn::PromoteTo(words, bytes));
  }
}

HWY_INLINE Vec<float> scale_of(const std::byte* row, int64_t groups, int64_t number) {
  const uint32_t half = reinterpret_cast<const uint16_t*>(row + groups * group)[number];
  return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::Set(Tag<uint32_t>(), half)));
}

template <Held Form>
void widen_row(const Frozen& w, int64_t i, float* values) {
  const std::byte* const row = w.row(i);
  for (const auto s : Slots<float>{w.columns}) {
    const Vec<float> v = widened<Form>(row, s.at);
    s.store(values, Form == Held::Int8 ? v * scale_of(row, w.groups(), s.at / group) : v);
  }
}

/// `y[i]` is row `i` times `x`, which is padded as a row is.
template <Held Form>
void dot_rows(const Frozen& w, int64_t begin, int64_t end, const float* x, float* y) {
  constexpr int height = 4;  // as many sums as hide the latency of an addition
  constexpr int64_t group_bytes = Frozen{Form, 1, 1, nullptr}.row_bytes();
  constexpr int64_t lead = Form == Held::Int8 ? 8192 : 4096;  // bytes, as timed on Zen 5
  const int64_t groups = w.groups();
  for (int64_t i = begin; i < end; i += height) {
    const std::byte* rows[height];
    Vec<float> sums[height];
    HWY_UNROLL(4) for (int r = 0; r < height; ++r) {
      rows[r] = w.row(std::min(i + r, end - 1));
      sums[r] = splat<float>(0);
    }
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(rows[0]) + height * w.row_bytes() + lead;
    for (int64_t g = 0; g < groups; ++g) {
      // The CPU's own prefetching loses track of rows that are read side by side. Each is read
      // once, so it need not stay cached.
      HWY_UNROLL(8)
      for (int64_t line = 0; line < height * group_bytes; line += 64)
        __builtin_prefetch(std::bit_cast<const void*>(ahead + g * height * group_bytes + line), 0,
                           0);
      HWY_UNROLL(4) for (int r = 0; r < height; ++r) {
        Vec<float> part =
            widened<Form>(rows[r], g * group) * hn::LoadU(Tag<float>(), x + g * group);
        for (int64_t at = g * group + lanes<float>; at < (g + 1) * group; at += lanes<float>)
          part = hn::MulAdd(widened<Form>(rows[r], at), hn::LoadU(Tag<float>(), x + at), part);
        sums[r] = Form == Held::Int8 ? hn::MulAdd(part, scale_of(rows[r], groups, g), sums[r])
                                     : sums[r] + part;
      }
    }
    HWY_UNROLL(4)
    for (int r = 0; r < height; ++r) y[std::min(i + r, end - 1)] = sum_of_lanes<float>(sums[r]);
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot be parenthesised
#define SPOOL_FOR_FORM(form, kernel)                                   \
  ((form) == Held::Int8       ? SPOOL_BUILD_OF(kernel<Held::Int8>)     \
   : (form) == Held::BFloat16 ? SPOOL_BUILD_OF(kernel<Held::BFloat16>) \
                              : SPOOL_BUILD_OF(kernel<Held::Float32>))
// NOLINTEND(bugprone-macro-parentheses)

/// With ties to even. A finite number stays finite.
uint16_t nearest_bfloat16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  if (std::isnan(x)) return 0x7FC0;
  return (std::abs(x) < 0x1.FEp127F ? bits + 0x7FFF + (bits >> 16 & 1) : bits) >> 16;
}

float from_bfloat16(uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16); }

/// Returns the scale, by which the largest of the values becomes about 127.
uint16_t quantize(const float* values, int64_t count, int8_t* integers) {
  float largest = 0;
  for (int64_t i = 0; i < count; ++i) largest = std::max(largest, std::abs(values[i]));
  const uint16_t half = nearest_bfloat16(largest / 127);
  const float scale = from_bfloat16(half);
  for (int64_t i = 0; i < count && scale > 0; ++i) {
    const float steps = std::clamp(values[i] / scale, -127.0F, 127.0F);
    integers[i] = static_cast<int8_t>(steps + std::copysign(0.5F, steps));
  }
  return half;
}

void multiply_few(const Frozen& w, const float* x, int64_t count, float* y, bool rounded) {
  constexpr int64_t block = 16;  // rows that stay cached while each input goes by
  const int64_t width = w.groups() * Frozen::group;
  const Scratch<float> padded(count * width, 0);
  copy_rows(Rows<const float>{x, w.columns}, Rows<float>{padded.data(), width}, count, w.columns);
  for (int64_t i = 0; rounded && i < count * width; ++i)
    padded[i] = from_bfloat16(nearest_bfloat16(padded[i]));
  const auto dot = SPOOL_FOR_FORM(w.form, dot_rows);
  parallel_for(
      (w.rows + block - 1) / block, count * block * width / 8, [&](int64_t begin, int64_t end) {
        for (int64_t first = begin * block; first < end * block; first += block) {
          for (int64_t i = 0; i < count; ++i)
            dot(w, first, std::min(first + block, w.rows), &padded[i * width], y + i * w.rows);
        }
      });
}

}  // namespace

void set_row(const Frozen& w, int64_t row, const float* values) {
  std::byte* const to = w.row(row);
  std::memset(to, 0, w.row_bytes());
  if (w.form == Held::Float32)
    return void(std::copy_n(values, w.columns, reinterpret_cast<float*>(to)));
  if (w.form == Held::BFloat16)
    return void(std::transform(values, values + w.columns, reinterpret_cast<uint16_t*>(to),
                               nearest_bfloat16));
  auto* scales = reinterpret_cast<uint16_t*>(to + w.groups() * Frozen::group);
  for (int64_t at = 0; at < w.columns; at += Frozen::group)
    *scales++ = quantize(values + at, std::min(Frozen::group, w.columns - at),
                         reinterpret_cast<int8_t*>(to) + at);
}

void get_row(const Frozen& w, int64_t row, float* values) {
  SPOOL_FOR_FORM(w.form, widen_row)(w, row, values);
}

void multiply_frozen(const Frozen& w, bool transposed, const float* x, int64_t count, float* y) {
  constexpr int64_t few = 8;
  // Only bfloat16 rows lose nothing more to rounding, and so give one result by either way.
  const bool may_round = w.form == Held::BFloat16 && precision == Precision::Medium;
  const Rounding rounding = may_round ? rounding_for(w.rows, w.columns) : Rounding::None;
  if (transposed && count <= few) return multiply_few(w, x, count, y, rounding != Rounding::None);
  const int64_t block =
      std::min(w.rows, std::max<int64_t>((int64_t{1} << 18) / w.columns / 64, 4) * 64);
  const Scratch<float> wide(block * w.columns);
  const Matrix part{{wide.data()}, w.columns, transposed};
  for (int64_t first = 0; first < w.rows; first += block) {
    const int64_t rows = std::min(block, w.rows - first);
    parallel_for(rows, w.columns / 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) get_row(w, first + i, &wide[i * w.columns]);
    });
    Product product =
        transposed ? Product{count, rows, w.columns, {{x}, w.columns}, part, {y + first}, w.rows}
                   : Product{count, w.columns, rows,      {{x + first}, w.rows},
                             part,  {y},       w.columns, first > 0};
    product.rounding = rounding;
    multiply(DType::Float32, product);
  }
}

}  // namespace spool::kernels
#endif
