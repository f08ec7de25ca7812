#include "spool/nn/metrics.hpp"

#include "loss/terms.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

double ratio(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

/// One class's counts: as a target along dim 0, and as a prediction along dim 1.
Tensor counts_of(const Tensor& counts, int64_t dim, int64_t label) {
  require(label >= -counts.size(0) && label < counts.size(0),
          "ConfusionMatrix: class {} is out of range for {} classes", label, counts.size(0));
  return select(counts, dim, label);
}

}  // namespace

ConfusionMatrix::ConfusionMatrix(int64_t classes, const MetricOptions& options)
    : counts_(zeros({classes, classes}, DType::Int64)), options_(options) {}

void ConfusionMatrix::update(const AnyInput& predictions, const AnyInput& target) {
  const NoGrad guard;
  const int64_t classes = counts_.size(0);
  const bool scores = is_floating(data_of(predictions).dtype());
  require(data_of(target).dtype() == DType::Int64, "ConfusionMatrix: targets must be Int64, got {}",
          data_of(target).dtype());
  const Terms terms("ConfusionMatrix", scores ? Terms::Kind::ClassRow : Terms::Kind::Element,
                    predictions, target, {});
  require(!scores || terms.input().size(1) == classes,
          "ConfusionMatrix: expected {} scores a row, got {}", classes, terms.input().size(-1));

  const Tensor counted = terms.target() != options_.ignore_index;
  require(!scores || !any(any(isnan(terms.input()), 1) & counted),
          "ConfusionMatrix: the scores hold NaN, so they predict no class; DetectAnomaly finds the "
          "op that made it");
  const Tensor truth = masked_select(terms.target(), counted);
  const Tensor guess = masked_select(scores ? argmax(terms.input(), 1) : terms.input(), counted);
  const Tensor both = cat({truth, guess});
  const Tensor strays = masked_select(both, (both < 0) | (both >= classes));
  if (strays.numel() > 0)
    fail("ConfusionMatrix: class {} is out of range for {} classes", strays[0].item<int64_t>(),
         classes);
  const Values<int64_t> pairs = (truth * classes + guess).values<int64_t>();
  counts_.write<int64_t>([&](std::span<int64_t> counts) {
    for (const int64_t pair : pairs) ++counts[pair];
  });
}

int64_t ConfusionMatrix::total() const { return sum(counts_).item<int64_t>(); }
int64_t ConfusionMatrix::support(int64_t label) const {
  return sum(counts_of(counts_, 0, label)).item<int64_t>();
}
int64_t ConfusionMatrix::predicted(int64_t label) const {
  return sum(counts_of(counts_, 1, label)).item<int64_t>();
}
int64_t ConfusionMatrix::hits(int64_t label) const {
  return counts_of(counts_, 0, label)[label].item<int64_t>();
}

double ConfusionMatrix::accuracy() const {
  const Tensor diagonal = slice(flatten(counts_), 0, 0, counts_.numel(), counts_.size(0) + 1);
  return ratio(sum(diagonal).item<int64_t>(), total());
}

double ConfusionMatrix::precision(int64_t label) const {
  return ratio(hits(label), predicted(label));
}
double ConfusionMatrix::recall(int64_t label) const { return ratio(hits(label), support(label)); }
double ConfusionMatrix::f1(int64_t label) const {
  return ratio(2 * hits(label), support(label) + predicted(label));
}

double ConfusionMatrix::macro_f1() const {
  double total = 0;
  double occurring = 0;
  for (int64_t label = 0; label < counts_.size(0); ++label) {
    total += f1(label);
    if (support(label) + predicted(label) > 0) ++occurring;
  }
  return occurring == 0 ? 0 : total / occurring;
}

}  // namespace spool::nn
