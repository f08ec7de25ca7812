#pragma once

#include <optional>

#include "spool/autograd/random.hpp"

namespace spool {

inline thread_local constinit Generator* scoped_generator = nullptr;
/// While it lives, it notes where in their streams this thread's draws lie, or gives those again.
class DrawLog {
 public:
  DrawLog() = default;
  explicit DrawLog(std::vector<uint64_t> earlier) : states(std::move(earlier)), replayed_(0) {}
  DrawLog(const DrawLog&) = delete;
  ~DrawLog();

  /// What `Generator::reserve` returns. `advance` takes the draws from the generator itself.
  uint64_t reserve(const std::function<uint64_t()>& advance);

  std::vector<uint64_t> states;

 private:
  DrawLog* enter();

  std::optional<size_t> replayed_;
  DrawLog* outer_ = enter();
};

inline thread_local constinit DrawLog* draw_log = nullptr;

}  // namespace spool
