#include "seq2seq/search.hpp"

#include <algorithm>

namespace seq2seq {
namespace {

/// Sequences of one letter each.
nn::PackedSequence one_step(const Tensor& letters) {
  return {letters, std::vector<int64_t>(letters.size(0), 1)};
}

std::vector<int64_t> up_to_boundary(const Tensor& letters) {
  std::vector<int64_t> ids = letters.to_vector<int64_t>();
  ids.erase(std::find(ids.begin(), ids.end(), boundary), ids.end());
  return ids;
}

}  // namespace

std::vector<std::vector<int64_t>> greedy_search(const Translator& model,
                                                const nn::PackedSequence& sources,
                                                int64_t max_letters) {
  const NoGrad guard;
  const nn::PackedSequence memory = model.encode(sources);
  std::vector<Tensor> steps{full({sources.size()}, boundary)};
  Tensor state;
  while (std::ssize(steps) <= max_letters) {
    const auto [logits, next] = model.decode(one_step(steps.back()), memory, state);
    steps.push_back(argmax(logits.data(), 1));
    state = next;
  }
  std::vector<std::vector<int64_t>> targets;
  for (const Tensor& row : unbind(slice(stack(steps, 1), 1, 1)))
    targets.push_back(up_to_boundary(row));
  return targets;
}

std::vector<int64_t> beam_search(const Translator& model, const Tensor& source, int64_t width,
                                 int64_t max_letters) {
  const NoGrad guard;
  const nn::PackedSequence memory = model.encode(nn::pack_sequence({source}));
  Tensor beams = full({1, 1}, boundary);
  Tensor scores = zeros({1});
  Tensor ended = zeros({1}, DType::Bool);
  Tensor state;
  while (beams.size(1) <= max_letters && !ended[0]) {  // going on only lowers a score
    const auto [logits, next] =
        model.decode(one_step(select(beams, 1, -1)),
                     nn::select_sequences(memory, std::vector<int64_t>(beams.size(0))), state);
    // A beam that has ended can only repeat the boundary, which is free.
    const int64_t letters = logits.data().size(1);
    const Tensor costs =
        where(unsqueeze(ended, 1), log(arange(letters) == boundary), log_softmax(logits.data(), 1));
    const auto [best, pairs] =
        topk(flatten(unsqueeze(scores, 1) + costs), std::min(width, costs.numel()));
    const Tensor parents = (pairs.to(DType::Float64) / letters).to(DType::Int64);
    const Tensor chosen = pairs - parents * letters;
    beams = cat({index_select(beams, 0, parents), unsqueeze(chosen, 1)}, 1);
    state = index_select(next, 1, parents);
    scores = best;
    ended = chosen == boundary;
  }
  return up_to_boundary(slice(beams[0], 0, 1));
}

}  // namespace seq2seq
