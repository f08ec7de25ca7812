#include "spool/autograd/grad_mode.hpp"

#include <atomic>
#include <utility>

#include "tape/thread_state.hpp"

namespace spool {

bool is_grad_enabled() { return grad_enabled; }

GradMode::GradMode(bool enabled)
    : previous_(std::exchange(grad_enabled, enabled)), previous_scope_(no_grad_scope) {
  static std::atomic<uint32_t> scopes = 0;
  if (enabled != previous_) no_grad_scope = enabled ? 0 : scopes.fetch_add(2) + 1;
}

GradMode::~GradMode() {
  grad_enabled = previous_;
  no_grad_scope = previous_scope_;
}

}  // namespace spool
