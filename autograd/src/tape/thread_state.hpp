#pragma once

namespace spool {

class Observer;

inline thread_local bool grad_enabled = true;
/// The newest observer, which links to the others. It is null inside an op or a derivative.
inline thread_local Observer* observers = nullptr;

}  // namespace spool
