#pragma once

#include "seq2seq/model.hpp"

// Both give target ids without the boundaries, and stop at `max_letters`.
namespace seq2seq {

/// Takes the likeliest letter at each step, for a whole batch at once.
std::vector<std::vector<int64_t>> greedy_search(const Translator& model,
                                                const nn::PackedSequence& sources,
                                                int64_t max_letters);

/// Keeps the `width` likeliest beginnings at each step, for one source.
std::vector<int64_t> beam_search(const Translator& model, const Tensor& source, int64_t width,
                                 int64_t max_letters);

}  // namespace seq2seq
