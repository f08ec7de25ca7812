#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/memory.hpp"

namespace spool {
namespace kernels {
class PanelCache;
}

/// The memory that a tensor and its views share.
class Storage {
 public:
  explicit Storage(int64_t bytes);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  std::byte* data() {
    return bytes_ <= inline_bytes ? inline_.data() : static_cast<std::byte*>(block_.address());
  }
  int64_t bytes() const { return bytes_; }
  /// Where a weight's packed copy is kept between calls. The first use makes it.
  kernels::PanelCache& panel_cache();

  /// Counts the writes, so that the tape can tell when something that it saved has changed.
  std::atomic<uint64_t> version = 0;
  /// How many of the tensors on these elements are the tape's own.
  std::atomic<int32_t> kept = 0;
  /// Whether a user's Primitive made these on the way to its outputs.
  bool intermediate = false;
  /// Whether these only show a frozen matrix, which a write to them would not reach.
  bool shows_frozen = false;
  /// Set while the callback of `Tensor::write` runs, when the elements may change at any moment.
  bool being_written = false;
  /// Whether work that was put off has ever meant to read these elements.
  std::atomic<bool> awaited = false;

 private:
  static constexpr int64_t inline_bytes = 64;  // saves the smallest tensors an allocation

  int64_t bytes_;
  Block block_;
  std::atomic<kernels::PanelCache*> panel_cache_ = nullptr;
  alignas(16) std::array<std::byte, inline_bytes> inline_;
};

}  // namespace spool
