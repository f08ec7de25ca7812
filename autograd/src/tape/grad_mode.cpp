#include "spool/autograd/grad_mode.hpp"

#include <utility>

#include "tape/thread_state.hpp"

namespace spool {

bool is_grad_enabled() { return grad_enabled; }

GradMode::GradMode(bool enabled) : previous_(std::exchange(grad_enabled, enabled)) {}

GradMode::~GradMode() { grad_enabled = previous_; }

}  // namespace spool
