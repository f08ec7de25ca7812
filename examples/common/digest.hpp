#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

namespace examples {

/// A short fingerprint of some data: FNV-1a over its texts.
class Digest {
 public:
  void add(std::string_view text) {
    constexpr uint64_t prime = 0x100000001b3;
    for (const char byte : text) state_ = (state_ ^ static_cast<unsigned char>(byte)) * prime;
    state_ *= prime;  // a NUL, which no text holds, marks its end
  }
  std::string text() const { return fmt::format("{:016x}", state_); }

 private:
  uint64_t state_ = 0xcbf29ce484222325;
};

}  // namespace examples
