#pragma once

#include "tape/entry.hpp"

namespace spool {

/// Gets a function that runs an entry's composed twin on that entry's inputs.
using TwinVisitor = std::function<void(const std::function<std::vector<Tensor>()>& run)>;

/// Calls `visit`, with recording on, if the entry's derivative has a twin to go through. To find
/// out, it runs that derivative on these gradients and drops the result.
void visit_twin(const std::shared_ptr<Entry>& entry, std::vector<Tensor> gradients,
                const TwinVisitor& visit);

}  // namespace spool
