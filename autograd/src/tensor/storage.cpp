#include "tensor/storage.hpp"

#include "kernels/product/panels.hpp"
#include "spool/autograd/runtime.hpp"

namespace spool {
namespace {

std::atomic<int64_t> live_bytes = 0;

}  // namespace

Storage::Storage(int64_t bytes) : bytes_(bytes) {
  if (bytes > inline_bytes) block_ = Block(bytes);
  live_bytes.fetch_add(bytes, std::memory_order_relaxed);
}

Storage::~Storage() {
  delete panel_cache_.load();
  live_bytes.fetch_sub(bytes_, std::memory_order_relaxed);
}

kernels::PanelCache& Storage::panel_cache() {
  if (being_written) ++version;
  if (panel_cache_ == nullptr) {
    auto* const made = new kernels::PanelCache;
    kernels::PanelCache* none = nullptr;
    if (!panel_cache_.compare_exchange_strong(none, made)) delete made;  // another thread was first
  }
  return *panel_cache_;
}

int64_t memory_in_use() { return live_bytes; }

}  // namespace spool
