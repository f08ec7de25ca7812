// Freeing an entry without recursion.
#include "tape/release.hpp"

#include "tape/entry.hpp"

namespace spool {

void Entry::release() {
  if (inputs.size() == 0) return;
  Disposal disposal;
  if (disposal.is_deep()) {
    for (Saved& value : saved) disposal.postpone(value.tensor);
    for (Input& input : inputs) disposal.postpone(input.edge);
    disposal.postpone(op);
  }
  saved.clear();
  op.reset();
  inputs.clear();
}

}  // namespace spool
