#pragma once

#include <cstdint>

namespace spool {

namespace detail {
enum class CellType : uint8_t { Tanh, ReLU, GRU, LSTM };
}
using detail::CellType;

/// A GRU's gates are reset, update and new. An LSTM's are input, forget, cell and output.
constexpr int64_t gate_count(CellType cell) {
  if (cell == CellType::LSTM) return 4;
  return cell == CellType::GRU ? 3 : 1;
}

}  // namespace spool
