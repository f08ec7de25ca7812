#include "tensor/storage.hpp"

#include "spool/autograd/runtime.hpp"

namespace spool {
namespace {

std::atomic<int64_t> live_bytes = 0;

}  // namespace

Storage::Storage(int64_t bytes) : bytes_(bytes) {
  if (bytes > inline_bytes) block_ = kernels::Block(bytes);
  live_bytes.fetch_add(bytes, std::memory_order_relaxed);
}

Storage::~Storage() { live_bytes.fetch_sub(bytes_, std::memory_order_relaxed); }

int64_t memory_in_use() { return live_bytes; }

}  // namespace spool
