#pragma once

#include <map>

#include "inspect/page/sketch.hpp"
#include "spool/autograd/grad.hpp"
#include "tape/entry.hpp"

namespace spool {

/// Tells one output of one entry from all others, and owns nothing.
using EdgeKey = std::pair<uint64_t, size_t>;
inline EdgeKey key_of(const Edge& edge) { return {edge.entry->position, edge.output}; }

/// The values of a forward pass, which the tape itself does not keep. They are sketched at once,
/// so a later write cannot change them.
class ForwardLog {
 public:
  /// Runs `compute` with recording on, and watches it.
  explicit ForwardLog(const std::function<TensorList()>& compute);

  const TensorList& results() const { return results_; }
  /// Sketches a tensor that has a history, unless it is known already.
  void note(const Tensor& tensor);
  /// @name Sketches, or null for what was not seen
  /// @{
  Json value(const EdgeKey& edge) const { return find(values_, edge); }
  Json constant(const Entry& op, size_t input) const {
    return find(constants_, {op.position, input});
  }
  /// @}

 private:
  class Watcher;
  static Json find(const std::map<EdgeKey, Json>& sketches, const EdgeKey& key);

  std::map<EdgeKey, Json> values_;
  std::map<EdgeKey, Json> constants_;
  TensorList results_;
};

}  // namespace spool
