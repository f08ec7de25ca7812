#include "tensor/modes.hpp"

#include "spool/autograd/grad_mode.hpp"

namespace spool {

bool is_grad_enabled() { return modes.grad_enabled; }

GradMode::GradMode(bool enabled) : previous_(std::exchange(modes.grad_enabled, enabled)) {}

GradMode::~GradMode() { modes.grad_enabled = previous_; }

}  // namespace spool
