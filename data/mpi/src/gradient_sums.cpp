#include "gradient_sums.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "parallel/handover.hpp"
#include "spool/autograd.hpp"

namespace spool::mpi {

GradientSums::GradientSums(std::vector<Tensor> parameters, bool split)
    : parameters_(std::move(parameters)), sums_(parameters_.size()) {
  if (parameters_.empty()) return;
  plan_buckets(split);
  uint64_t digest = 0;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const int64_t bytes = parameters_[i].numel() * element_size(parameters_[i].dtype());
    digest = digest * 1'000'003 + static_cast<uint64_t>(bytes + (sums_[i].split ? 1 : 0));
  }
  agree(Call::SumGradients, static_cast<int64_t>(digest));
}

void GradientSums::plan_buckets(bool split) {
  // With fewer elements than this for each rank, starting a message costs as much as sending it.
  const int64_t large = int64_t{4096} * process.ranks;
  Bucket small;
  const auto close_small = [&] {
    if (!small.members.empty()) buckets_.push_back(std::exchange(small, {}));
  };
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Tensor& parameter = parameters_[i];
    const int64_t elements = parameter.numel();
    if (elements >= large) {
      sums_[i].split = split && parameter.is_contiguous() && elements <= most_elements;
      for (int64_t start = 0; start < elements; start += most_elements)
        buckets_.push_back({{i}, std::min(most_elements, elements - start), start});
      continue;
    }
    if (!small.members.empty() && parameters_[small.members[0]].dtype() != parameter.dtype())
      close_small();
    small.members.push_back(i);
    small.elements += elements;
    if (small.elements >= 8 * large) close_small();
  }
  close_small();
}

/// Each member's sum becomes a view of the result.
Tensor GradientSums::pack(const Bucket& bucket) {
  std::vector<Tensor> parts;
  for (const size_t i : bucket.members) parts.push_back(flatten(sums_[i].gradient));
  if (parts.size() == 1) return slice(parts[0], 0, bucket.start, bucket.start + bucket.elements);
  Tensor joined = cat(parts);
  for (int64_t start = 0; const size_t i : bucket.members) {
    const int64_t stop = start + parameters_[i].numel();
    sums_[i].gradient = reshape(slice(joined, 0, start, stop), parameters_[i].shape());
    start = stop;
  }
  return joined;
}

void GradientSums::offer(size_t parameter) {
  const NoGrad guard;
  Sum& sum = sums_[parameter];
  sum.gradient = take_gradient(parameters_[parameter]);
  sum.contributed = sum.gradient.defined();
  if (!sum.contributed)
    sum.gradient = zeros(parameters_[parameter].shape(), parameters_[parameter].dtype());

  const std::scoped_lock lock(mutex_);
  while (reductions_.size() < buckets_.size()) {
    const Bucket& next = buckets_[reductions_.size()];
    if (!std::ranges::all_of(next.members, [&](size_t i) { return sums_[i].gradient.defined(); }))
      break;
    reductions_.push_back(std::make_unique<Reduction>(pack(next), sums_[next.members[0]].split));
  }
  if (advance() || finishing_ || !process.works_in_background) return;
  if (!background_.joinable()) background_ = std::thread([this] { advance_in_background(); });
  wake_.notify_one();
}

bool GradientSums::advance() {
  while (added_ < reductions_.size() && reductions_[added_]->try_to_add()) ++added_;
  while (done_ < added_ && reductions_[done_]->is_done()) ++done_;
  return done_ == reductions_.size();
}

/// MPI moves data only inside its calls, and one op of the backward pass may take a long time. To
/// wait in MPI would spin, and so take a core from that op.
void GradientSums::advance_in_background() {
  for (std::unique_lock lock(mutex_); !finishing_;) {
    if (advance()) {
      wake_.wait(lock);
    } else {
      wake_.wait_for(lock, std::chrono::microseconds(200));
    }
  }
}

const std::vector<GradientSums::Sum>& GradientSums::finish() {
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
  }
  wake_.notify_one();
  if (background_.joinable()) background_.join();
  for (size_t i = 0; i < sums_.size(); ++i) {
    if (!sums_[i].gradient.defined()) offer(i);
  }
  while (!advance()) continue;
  return sums_;
}

}  // namespace spool::mpi
