#pragma once

#include <cstdint>

namespace spool {

class Observer;

inline thread_local bool grad_enabled = true;
/// Numbers the user's outermost `NoGrad`. It is 0 outside one, and inside an op or a backward pass.
inline thread_local uint32_t no_grad_scope = 0;
/// The newest observer, which links to the others. It is null inside an op or a derivative.
inline thread_local Observer* observers = nullptr;

}  // namespace spool
