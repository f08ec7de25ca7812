#pragma once

#include "tape/entry.hpp"

// The forms that a leaf's gradient may wait in, until `grad()` makes one tensor of them.
namespace spool {

/// Null unless the tensor is a leaf that has been trainable.
inline Attachments* leaf_attachments(const Tensor& tensor) {
  const std::shared_ptr<Entry>& entry = impl(tensor).history.entry;
  return entry && entry->is_leaf ? entry->outputs[0].attachments.get() : nullptr;
}

/// Adds the rows that are waiting into `attachments.grad`. The caller holds its mutex.
void spread_rows(Attachments& attachments, const Tensor& table);

/// Adds a gradient that is split over ranks into `attachments.grad`.
void gather_shares(Attachments& attachments);

}  // namespace spool
