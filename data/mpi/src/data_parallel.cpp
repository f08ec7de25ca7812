#include "spool/mpi/data_parallel.hpp"

#include <algorithm>
#include <utility>

#include "fused/sparse.hpp"
#include "gradient_sums.hpp"
#include "parallel/handover.hpp"
#include "rows.hpp"
#include "spool/autograd.hpp"
#include "training/leaves.hpp"

namespace spool::mpi {
namespace {

using Sum = GradientSums::Sum;

std::vector<double> summed(const World& world, const std::vector<double>& values) {
  const Tensor totals = tensor(values);
  world.all_reduce(totals);
  return totals.to_vector<double>();
}

std::vector<Tensor> chosen(const std::vector<Tensor>& parameters,
                           const std::vector<size_t>& places) {
  std::vector<Tensor> some;
  for (const size_t i : places) some.push_back(parameters[i]);
  return some;
}

/// The places of the keys that are above 0, highest first.
std::vector<size_t> descending(const std::vector<double>& keys) {
  std::vector<size_t> places =
      sort(tensor(keys), 0, {.descending = true}).indices.to_vector<size_t>();
  std::erase_if(places, [&](size_t i) { return keys[i] <= 0; });
  return places;
}

/// What the ranks settle before a backward pass.
struct Plan {
  double loss;
  double weight;
  /// The parameters that are summed during the pass, in that order.
  std::vector<size_t> order;
};

/// Sums must start in one order on all the ranks, whose tapes may differ. So they vote: each says
/// how much of its pass will be left when it has a parameter's gradient.
Plan make_plan(const World& world, const nn::LossParts& loss, const std::vector<uint64_t>& uses,
               bool hooked) {
  enum Note : uint8_t { Loss, Weight, Hooked, FirstVote };
  std::vector<double> notes{loss.sum.defined() ? loss.sum.item() : 0, loss.weight,
                            hooked ? 1.0 : 0};
  const size_t first_voters = FirstVote + uses.size();
  notes.resize(first_voters + uses.size());
  const std::vector<size_t> own_order = descending({uses.begin(), uses.end()});
  for (auto left = static_cast<double>(own_order.size()); const size_t i : own_order) {
    notes[FirstVote + i] = left-- / static_cast<double>(own_order.size());
    notes[first_voters + i] = 1;
  }
  notes = summed(world, notes);
  // Parameters' hooks run in a fixed order and may read each other's gradients, so they hold all
  // back.
  if (notes[Hooked] > 0) return {notes[Loss], notes[Weight], {}};
  std::vector<double> votes(uses.size());
  for (size_t i = 0; i < votes.size(); ++i)
    votes[i] = notes[FirstVote + i] / std::max(notes[first_voters + i], 1.0);
  return {notes[Loss], notes[Weight], descending(votes)};
}

/// Every rank is about to add the gradient that is there already.
void divide_gradient(const Tensor& parameter, int64_t ranks) {
  if (has_only_rows(parameter)) {
    const auto [rows, values] = row_gradient("DataParallel", parameter);
    set_row_gradient(parameter, {rows, values / ranks});
  } else if (gathered_gradient(parameter).defined()) {
    parameter.set_grad(parameter.grad() / ranks);
  }
}

/// Runs the pass, and gives each parameter's sum as far as the plan foresaw it.
std::vector<Sum> sum_during_backward(const Tensor& loss, const std::vector<Tensor>& parameters,
                                     const std::vector<uint64_t>& uses, const Plan& plan,
                                     bool split) {
  GradientSums sums(chosen(parameters, plan.order), split);
  std::vector<Handover> handovers;
  for (size_t turn = 0; turn < plan.order.size(); ++turn) {
    const size_t i = plan.order[turn];
    if (uses[i] == 0) {
      sums.offer(turn);
    } else {
      handovers.push_back({parameters[i], [&sums, turn] { sums.offer(turn); }});
    }
  }
  if (loss.defined()) backward_with(loss, handovers);

  std::vector<Sum> by_parameter(parameters.size());
  for (size_t turn = 0; const Sum& sum : sums.finish()) by_parameter[plan.order[turn++]] = sum;
  return by_parameter;
}

/// Sums the gradients that the parameters still hold, and gives them those plus the `early` sums.
/// After a pass, these are sparse embeddings' and any that its tape did not show, such as a hook's.
void sum_the_rest(const World& world, const std::vector<Tensor>& parameters, std::vector<Sum> early,
                  bool split, int64_t first_number) {
  const NoGrad guard;
  std::vector<double> notes;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool rows = has_only_rows(parameters[i]);
    for (const bool fact :
         {early[i].contributed, rows, !rows && gathered_gradient(parameters[i]).defined()})
      notes.push_back(fact ? 1 : 0);
  }
  notes = summed(world, notes);

  std::vector<size_t> late;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool sent = notes[3 * i] > 0;
    const bool rows = notes[3 * i + 1] > 0;
    const bool dense = notes[3 * i + 2] > 0;
    // Zeros in place of a gradient that nobody has would make an optimizer decay that parameter.
    if (!sent) early[i] = {};
    if (dense || (rows && sent)) {
      late.push_back(i);
    } else if (rows) {
      sum_rows(world, parameters[i]);
    }
  }
  GradientSums sums(chosen(parameters, late), split);
  for (size_t turn = 0; const Sum& sum : sums.finish()) {
    Sum& total = early[late[turn++]];
    if (total.gradient.defined()) sum.gradient.add_(total.gradient);
    total = sum;
  }

  for (size_t i = 0; i < parameters.size(); ++i) {
    if (early[i].split) {
      set_split_gradient(parameters[i], early[i].gradient,
                         peers_for(first_number + static_cast<int64_t>(i)));
    } else if (early[i].gradient.defined()) {
      parameters[i].set_grad(early[i].gradient);
    }
    mark_gradient_summed(parameters[i]);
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

void end_step(const World& world, const nn::Module& model) {
  const NoGrad guard;
  take_roots_buffers(world, model);
  // With one stream, every rank would drop the same features. It parts here and no sooner, so that
  // the ranks agree on whatever they draw before training, such as a split of the data.
  if (!world.is_root()) current_generator() = current_generator().fork(world.rank());
}

}  // namespace

DataParallel::DataParallel(const World& world, nn::Module& model,
                           const DataParallelOptions& options)
    : world_(&world),
      model_(&model),
      parameters_(model.parameters()),
      options_(options),
      first_number_(process.parameters) {
  process.parameters += std::ssize(parameters_);
  model.load_state_dict(world.broadcast(model.state_dict()));
  if (world.size() == 1) return;
  const auto count = [parameters = parameters_, first = first_number_](int change) {
    for (int64_t number = first; const Tensor& parameter : parameters)
      count_replicas(parameter, peers_for(number++), change);
  };
  count(1);
  replicated_.reset(static_cast<void*>(nullptr), [count](void* /*none*/) { count(-1); });
}

double DataParallel::backward(const nn::LossParts& loss) const {
  require(is_grad_enabled(), "DataParallel::backward: nothing is recorded under NoGrad");
  const bool has_tape = loss.sum.defined() && loss.sum.requires_grad();
  if (world_->size() == 1) {
    if (has_tape) loss.mean().backward();
    return loss.sum.defined()
               ? nn::LossParts{loss.sum.detach().to(DType::Float64), loss.weight}.mean().item()
               : 0;
  }

  const std::vector<uint64_t> uses =
      has_tape ? last_uses(loss.sum, parameters_) : std::vector<uint64_t>(parameters_.size());
  const Plan plan = make_plan(*world_, loss, uses, std::ranges::any_of(parameters_, has_hooks));
  for (const Tensor& parameter : parameters_) divide_gradient(parameter, world_->size());
  const Tensor share_of_mean = has_tape ? nn::LossParts{loss.sum, plan.weight}.mean() : Tensor();
  sum_the_rest(*world_, parameters_,
               sum_during_backward(share_of_mean, parameters_, uses, plan, options_.split_updates),
               options_.split_updates, first_number_);
  end_step(*world_, *model_);
  return nn::LossParts{tensor(plan.loss, DType::Float64), plan.weight}.mean().item();
}

void DataParallel::gather_gradients() const {
  for (const Tensor& parameter : parameters_) gather_gradient(parameter);
}

void DataParallel::all_reduce_gradients() const {
  if (world_->size() == 1) return;
  sum_the_rest(*world_, parameters_, std::vector<Sum>(parameters_.size()), options_.split_updates,
               first_number_);
  end_step(*world_, *model_);
}

}  // namespace spool::mpi
