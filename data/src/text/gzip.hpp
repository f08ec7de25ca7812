#pragma once

#include <zlib.h>

#include <array>
#include <stdexcept>
#include <streambuf>

namespace spool::data {

inline constexpr std::array<int, 2> gzip_magic{0x1f, 0x8b};

/// What is wrong with the data. The reader adds the place.
struct GzipError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The inflated bytes of one gzip member after another.
class GzipBuffer : public std::streambuf {
 public:
  /// Borrows `source`, whose first byte has been taken already.
  explicit GzipBuffer(std::streambuf& source);
  GzipBuffer(const GzipBuffer&) = delete;
  GzipBuffer& operator=(const GzipBuffer&) = delete;
  ~GzipBuffer() override { inflateEnd(&stream_); }

 private:
  int_type underflow() override;
  /// False at the end of the source.
  bool refill();

  std::streambuf* source_;
  z_stream stream_{};
  bool inside_member_ = true;
  std::array<char, 1 << 14> packed_{gzip_magic[0]};
  std::array<char, 1 << 16> inflated_{};
};

}  // namespace spool::data
