#pragma once

namespace spool {

/// Whether ops on this thread are recorded.
bool is_grad_enabled();

/// While it lives, recording on this thread is on or off as given.
class GradMode {
 public:
  [[nodiscard]] explicit GradMode(bool enabled);
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode();

 private:
  bool previous_;
};

/// While it lives, this thread records nothing.
struct NoGrad : GradMode {
  [[nodiscard]] NoGrad() : GradMode(false) {}
};

/// While it lives, this thread records, even inside a `NoGrad`.
struct EnableGrad : GradMode {
  [[nodiscard]] EnableGrad() : GradMode(true) {}
};

}  // namespace spool
