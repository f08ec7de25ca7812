#pragma once

#include <memory>
#include <vector>

namespace spool {

/// An entry owns other entries: its inputs', and those of any tensor that it saved or that its
/// derivative or a hook captured. To destroy them all from its destructor would recurse as deep as
/// the tape is long. So what is dropped too deep waits in a list, for the outermost Disposal.
class Disposal {
 public:
  Disposal() {
    if (depth++ == 0) outermost = this;
  }
  Disposal(const Disposal&) = delete;
  ~Disposal() {
    while (!waiting_.empty()) {
      const std::shared_ptr<void> last = std::move(waiting_.back());
      waiting_.pop_back();
    }
    --depth;
  }

  bool is_deep() const { return depth > 32; }

  /// Moves `owner` to the list.
  template <class Owner>
  [[gnu::cold]] void postpone(Owner& owner) const {
    outermost->waiting_.push_back(std::make_shared<Owner>(std::move(owner)));
  }

 private:
  static inline thread_local constinit int depth = 0;
  static inline thread_local constinit Disposal* outermost = nullptr;
  std::vector<std::shared_ptr<void>> waiting_;
};

}  // namespace spool
