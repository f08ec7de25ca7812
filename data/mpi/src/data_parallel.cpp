#include "spool/mpi/data_parallel.hpp"

#include "spool/autograd.hpp"

namespace spool::mpi {
namespace {

/// A reduction this large costs far more than starting one, and its copy stays small.
constexpr int64_t bucket_elements = int64_t{1} << 22;

/// One reduction for all of `bucket`, whose gradients become views of the result.
void reduce_together(const World& world, const std::vector<Tensor>& bucket) {
  std::vector<Tensor> parts;
  for (const Tensor& parameter : bucket)
    parts.push_back(flatten(parameter.grad().defined() ? parameter.grad() : zeros_like(parameter)));
  const Tensor joined = cat(parts);
  world.all_reduce(joined);
  int64_t start = 0;
  for (const Tensor& parameter : bucket) {
    parameter.set_grad(
        reshape(slice(joined, 0, start, start + parameter.numel()), parameter.shape()));
    start += parameter.numel();
  }
}

void take_roots_buffers(const World& world, const nn::Module& model) {
  const auto named = model.named_buffers();
  if (named.empty()) return;
  const TensorDict own(named.begin(), named.end());
  for (const auto& [name, buffer] : world.broadcast(own)) {
    if (!equal(own.at(name), buffer))
      own.at(name).copy_(buffer);  // a tape may have saved a constant
  }
}

}  // namespace

DataParallel::DataParallel(const World& world, nn::Module& model)
    : world_(&world), model_(&model), parameters_(model.parameters()) {
  model.load_state_dict(world.broadcast(model.state_dict()));
}

double DataParallel::backward(const nn::LossParts& loss) const {
  const bool has_samples = loss.sum.defined();
  require(is_grad_enabled(), "DataParallel::backward: nothing is recorded under NoGrad");
  const Tensor totals = tensor({has_samples ? loss.sum.item() : 0, loss.weight}, DType::Float64);
  world_->all_reduce(totals);
  const double weight = totals[1].item();

  for (const Tensor& parameter : parameters_) {  // every rank will add what is there already
    if (parameter.grad().defined()) parameter.set_grad(parameter.grad() / world_->size());
  }
  if (has_samples && loss.sum.requires_grad()) nn::LossParts{loss.sum, weight}.mean().backward();
  all_reduce_gradients();
  return nn::LossParts{totals[0], weight}.mean().item();
}

void DataParallel::all_reduce_gradients() const {
  if (world_->size() == 1) return;
  const NoGrad guard;
  // Zeros in place of a gradient that nobody has would make an optimizer decay that parameter.
  std::vector<int64_t> has_gradient;
  for (const Tensor& parameter : parameters_)
    has_gradient.push_back(parameter.grad().defined() ? 1 : 0);
  const Tensor users = tensor(has_gradient);
  world_->all_reduce(users);

  std::vector<Tensor> bucket;
  int64_t elements = 0;
  for (size_t i = 0; const int64_t count : users.values<int64_t>()) {
    const Tensor& parameter = parameters_[i++];
    if (count == 0) continue;
    if (!bucket.empty() &&
        (elements >= bucket_elements || parameter.dtype() != bucket[0].dtype())) {
      reduce_together(*world_, std::exchange(bucket, {}));
      elements = 0;
    }
    bucket.push_back(parameter);
    elements += parameter.numel();
  }
  if (!bucket.empty()) reduce_together(*world_, bucket);

  take_roots_buffers(*world_, *model_);
  // With one stream, every rank would drop the same features. It parts here and no sooner, so that
  // the ranks agree on whatever they draw before training, such as a split of the data.
  if (!world_->is_root()) current_generator() = current_generator().fork(world_->rank());
}

}  // namespace spool::mpi
