#pragma once

#include <array>
#include <cstdint>

// Intel's matrix unit, AMX, has eight registers called tiles. Here each is 16 rows of 16 words, and
// a word is a float or a pair of bfloat16s. The two structs have the same four operations.
namespace spool::kernels {

inline constexpr int64_t tile_side = 16;

bool cpu_has_matrix_unit();
/// Whether Linux lets this process use it. The first call asks, for all threads and any child.
bool may_use_matrix_unit();

/// The definition, in plain C++. Where the hardware exists, a test compares their bits.
class TwinUnit {
 public:
  template <int To>
  void zero() {
    tiles_[To] = {};
  }
  /// `stride` is in words.
  template <int To>
  void load(const float* from, int64_t stride) {
    copy(from, stride, tiles_[To].data(), tile_side);
  }
  template <int From>
  void store(float* to, int64_t stride) const {
    copy(tiles_[From].data(), tile_side, to, stride);
  }
  /// Adds the product of two tiles of pairs to a tile of floats.
  template <int Sums, int Left, int Right>
  void multiply_add() {
    multiply_add(tiles_[Sums], tiles_[Left], tiles_[Right]);
  }

 private:
  using Tile = std::array<float, tile_side * tile_side>;
  static void copy(const float* from, int64_t from_stride, float* to, int64_t to_stride);
  static void multiply_add(Tile& sums, const Tile& left, const Tile& right);

  std::array<Tile, 8> tiles_{};
};

#ifdef __x86_64__
/// Other code may set the tiles' sizes between spool's products, so each product sets its own, and
/// puts back those that it found.
class MatrixUnit {
 public:
  MatrixUnit() {
    asm volatile("sttilecfg %0" : "=m"(found_));
    asm volatile("ldtilecfg %0" : : "m"(sizes));
  }
  MatrixUnit(const MatrixUnit&) = delete;
  ~MatrixUnit() { asm volatile("ldtilecfg %0" : : "m"(found_)); }

  template <int To>
  void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(To));
  }
  template <int To>
  void load(const float* from, int64_t stride) {
    asm volatile("tileloadd (%1,%2,1), %%tmm%c0"
                 :
                 : "i"(To), "r"(from), "r"(4 * stride)
                 : "memory");
  }
  template <int From>
  void store(float* to, int64_t stride) const {  // NOLINT(readability-non-const-parameter)
    asm volatile("tilestored %%tmm%c0, (%1,%2,1)"
                 :
                 : "i"(From), "r"(to), "r"(4 * stride)
                 : "memory");
  }
  template <int Sums, int Left, int Right>
  void multiply_add() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  }

 private:
  struct alignas(64) Configuration {
    uint8_t palette;
    std::array<uint8_t, 15> unused;
    std::array<uint16_t, 16> row_bytes;
    std::array<uint8_t, 16> rows;
  };
  static constexpr Configuration sizes{
      1, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
  Configuration found_;
};
#else
using MatrixUnit = TwinUnit;
#endif

}  // namespace spool::kernels
