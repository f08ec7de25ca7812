#pragma once

#include <optional>
#include <vector>

#include "spool/autograd/random.hpp"

// The primitive under nn::scaled_dot_product_attention and nn::MultiheadAttention.
namespace spool {

namespace detail {
struct SequenceRows;
struct CachedRows;
}  // namespace detail
using detail::CachedRows;
using detail::SequenceRows;

/// Which rows make up each sequence of queries, or of keys.
struct detail::SequenceRows {
  /// Every row once, sequence after sequence.
  std::vector<int64_t> rows;
  std::vector<int64_t> lengths;
  /// Where each sequence starts along this side's dim of a mask.
  std::vector<int64_t> offsets;
  /// The size of that dim.
  int64_t steps;
};

/// Keys and values from earlier calls, which stay where those calls put them. Sequences may share
/// rows, and rows may be unused.
struct detail::CachedRows {
  /// Each is a contiguous `[tokens, 2, key heads, features]`: a token's key, then its value.
  std::vector<Tensor> blocks;
  /// Its rows are counted within their blocks.
  SequenceRows side{};
  std::vector<int64_t> block_of_row;
};

struct AttentionPlan {
  SequenceRows queries;
  SequenceRows keys;
  double scale;
  /// Query `i` of a sequence sees its keys 0 to `i` only.
  bool is_causal = false;
  double dropout = 0;
  Generator draws{};
  /// If set, there is one head, and masks have these dims in place of `[batch, heads]`.
  std::optional<Dims> leading{};
  /// The user's call, for messages.
  const char* op = "attention";
  /// A query sees only keys that are less than this far from it.
  std::optional<int64_t> window{};
  /// Each sequence's queries stand at its last keys, and not at its first.
  bool queries_last = false;
  /// If there are any, each sequence takes its dropout from its own of these, and not from `draws`.
  std::vector<Generator> own_draws{};
};

struct AttentionInputs {
  Tensor query;  ///< `[queries, heads, features]`
  Tensor key;    ///< `[keys, key heads, features]`; each head serves a run of the query's
  Tensor value;  ///< `[keys, key heads, value features]`
  /// Each is undefined, or broadcasts to `[batch, heads, query steps, key steps]` and is read in
  /// place.
  Tensor mask{};
  Tensor bias{};
  /// Undefined, or `[keys]`. A pair counts if `mask` is true there and `keep` is true for its key.
  Tensor keep{};
};

/// `softmax(scale q kᵀ + bias) v` within each sequence: `[queries, heads, value features]`. A query
/// that sees no key gives 0. The weights are never held whole, so memory is linear in length.
Tensor attention_rows(const AttentionInputs& inputs, const AttentionPlan& plan);

/// The same on cached keys and values, which it reads in place. They stand in for `plan.keys`.
Tensor attention_rows(const Tensor& query, const CachedRows& cached, const Tensor& bias,
                      AttentionPlan plan);

/// `any(mask, -2, {.keepdim = true})` in no more memory than the Bool mask holds. A dim that was
/// expanded comes back as 1.
Tensor any_query(const Tensor& mask);

namespace composed {

struct AttentionOutputs {
  Tensor output;
  /// `[heads, queries, keys]` for each sequence.
  std::vector<Tensor> weights;
};

AttentionOutputs attention_rows(const AttentionInputs& inputs, const AttentionPlan& plan);

}  // namespace composed
}  // namespace spool
