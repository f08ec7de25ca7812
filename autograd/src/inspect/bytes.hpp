#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

namespace spool {

inline std::string format_bytes(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e3) return fmt::format("{} B", bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

}  // namespace spool
