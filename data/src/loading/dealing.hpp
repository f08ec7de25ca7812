#pragma once

#include "spool/data/samplers.hpp"

namespace spool::data::detail {

/// The shard that each sample of a batch goes to. Without `lengths` they take turns. With them each
/// shard gets as many samples as it would so, and about as many tokens as the others.
std::vector<int64_t> deal(const Indices& batch, const std::vector<int64_t>& lengths,
                          int64_t shards);

}  // namespace spool::data::detail
