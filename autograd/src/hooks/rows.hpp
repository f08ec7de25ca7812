#pragma once

#include "tape/entry.hpp"

namespace spool {

/// Adds the rows that are waiting into `attachments.grad`. The caller holds its mutex.
void spread_rows(Attachments& attachments, const Tensor& table);

}  // namespace spool
