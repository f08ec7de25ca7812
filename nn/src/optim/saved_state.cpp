// An optimizer's state dict, and which parameter each of its entries belongs to.
#include <array>

#include "fused/sparse.hpp"
#include "parallel/shares.hpp"
#include "spool/autograd.hpp"
#include "spool/optim/optimizer.hpp"
#include "training/leaves.hpp"
#include "training/settings.hpp"

namespace spool::optim {
namespace {

std::string state_key(size_t parameter, std::string_view field) {
  return fmt::format("state.{}.{}", parameter, field);
}

std::string saved_name(const TensorDict& state, size_t parameter) {
  const auto found = state.find(state_key(parameter, "name"));
  return found == state.end() ? "" : text_in(found->second);
}

/// Each parameter's place in `state`: the first with its name, or else the first that is left over.
std::vector<size_t> saved_places(const std::vector<std::string>& names, const TensorDict& state) {
  const size_t count = names.size();
  std::multimap<std::string, size_t> by_name;
  for (size_t place = 0; place < count; ++place) {
    if (std::string name = saved_name(state, place); !name.empty())
      by_name.emplace(std::move(name), place);
  }
  std::vector<size_t> places(count, count);
  std::vector<bool> taken(count);
  for (size_t i = 0; i < count; ++i) {
    const auto [first, last] = by_name.equal_range(names[i]);
    if (first == last) continue;
    places[i] = first->second;
    taken[places[i]] = true;
    by_name.erase(first);
  }
  for (size_t i = 0, place = 0; i < count; ++i) {
    if (places[i] != count) continue;
    while (taken[place]) ++place;
    places[i] = place++;
    const std::string other = saved_name(state, places[i]);
    require(
        names[i].empty() || other.empty(),
        "load_state_dict: the optimizer has a parameter \"{}\", but its state is for \"{}\". If "
        "that was only renamed, erase \"{}\" from the state, and it goes by its order",
        names[i], other, state_key(places[i], "name"));
  }
  return places;
}

/// `state` as an optimizer would have saved it whose parameters have these names, in this order.
TensorDict in_order_of(const std::vector<std::string>& names, const TensorDict& state) {
  const std::vector<size_t> places = saved_places(names, state);
  TensorDict rest = state;
  TensorDict ordered;
  for (size_t i = 0; i < names.size(); ++i) {
    rest.erase(state_key(places[i], "name"));
    if (!names[i].empty()) ordered[state_key(i, "name")] = text_as_tensor(names[i]);
    const std::string prefix = state_key(places[i], "");
    for (auto entry = rest.lower_bound(prefix);
         entry != rest.end() && entry->first.starts_with(prefix); entry = rest.erase(entry))
      ordered[state_key(i, entry->first.substr(prefix.size()))] = entry->second;
  }
  ordered.merge(rest);
  return ordered;
}

/// `rows` is undefined unless the gradient is a sparse embedding's.
RowGradient gradient_of(const Tensor& parameter) {
  require(unsummed_over(parameter) == nullptr,
          "state_dict: a gradient of shape {} is only this rank's, and would be lost; save after "
          "step(), or after all_reduce_gradients()",
          parameter.shape());
  return has_only_rows(parameter) ? row_gradient("state_dict", parameter)
                                  : RowGradient{{}, gathered_gradient(parameter)};
}

/// Takes a parameter's gradient out of `state`, and throws if it does not fit.
RowGradient take_saved_gradient(TensorDict& state, size_t index, const Tensor& parameter) {
  const auto take = [&](const char* field) {
    const auto entry = state.extract(state_key(index, field));
    return entry ? entry.mapped().detach() : Tensor{};
  };
  const auto [rows, values] = RowGradient{take("grad_rows"), take("grad")};
  if (!values.defined() || !parameter.requires_grad()) return {};
  Dims shape = parameter.shape();
  bool fits = true;
  if (rows.defined()) {
    fits = !shape.empty() && rows.dim() == 1 && rows.dtype() == DType::Int64 &&
           all((rows >= 0) & (rows < shape[0]));
    if (fits) shape[0] = rows.numel();
  }
  require(fits && values.shape() == shape,
          "load_state_dict: the saved gradient of shape {} does not fit its parameter of shape {}",
          values.shape(), parameter.shape());
  return {rows, values.to(parameter.dtype()).clone()};
}

}  // namespace

TensorDict Optimizer::state_but_gradients() const {
  constexpr std::array precisions{"highest", "high", "medium"};
  Settings settings{{"set_float32_matmul_precision or --precision",
                     precisions.at(static_cast<size_t>(get_float32_matmul_precision()))}};
  TensorDict state;
  size_t index = 0;
  for (size_t g = 0; g < group_count(); ++g) {
    state[fmt::format("groups.{}.lr", g)] = tensor(groups_[g].lr, DType::Float64);
    for (const auto& [name, value] : groups_[g].settings)
      settings[g == 0 ? name : fmt::format("{} of group {}", name, g)] = value;
    for (const Slot& slot : groups_[g].slots) {
      slot.gather_state();
      if (!slot.name.empty()) state[state_key(index, "name")] = text_as_tensor(slot.name);
      state[state_key(index, "step")] = tensor(slot.steps);
      for (size_t i = 0; i < slot.state.size(); ++i)
        state[state_key(index, groups_[g].state_names[i])] = slot.state[i];
      ++index;
    }
  }
  state["settings"] = settings_as_tensor(settings);
  return state;
}

TensorDict Optimizer::state_dict() const {
  TensorDict state = state_but_gradients();
  size_t index = 0;
  for (const Group& group : groups_) {
    for (const Slot& slot : group.slots) {
      if (gradient_version(slot.parameter) != slot.used_gradient) {
        const auto [rows, values] = gradient_of(slot.parameter);
        if (rows.defined()) state[state_key(index, "grad_rows")] = rows;
        if (values.defined()) state[state_key(index, "grad")] = values;
      }
      ++index;
    }
  }
  return state;
}

void Optimizer::load_state_dict(const TensorDict& state) { load(state, false); }

void Optimizer::adopt_state_dict(const TensorDict& state) { load(state, true); }

void Optimizer::load(const TensorDict& state, bool adopt) {
  Optimizer loaded;
  loaded.groups_ = groups_;
  std::vector<std::pair<Slot*, const Group*>> slots;
  std::vector<std::string> names;
  for (Group& group : loaded.groups_) {
    for (Slot& slot : group.slots) {
      slots.emplace_back(&slot, &group);
      names.push_back(slot.name);
    }
  }
  TensorDict given = in_order_of(names, state);

  // A parameter has state only once it has taken a step, so the counts say what to expect.
  std::vector<RowGradient> gradients;
  for (size_t index = 0; const auto& [slot, group] : slots) {
    gradients.push_back(take_saved_gradient(given, index, slot->parameter));
    const auto steps = given.find(state_key(index++, "step"));
    slot->steps =
        steps != given.end() && steps->second.numel() == 1 ? steps->second.item<int64_t>() : 0;
    require(slot->steps >= 0, "load_state_dict: the optimizer's step count is {}", slot->steps);
    slot->peers = nullptr;
    slot->state.assign(slot->steps > 0 ? group->state_names.size() : 0, slot->parameter);
  }
  const TensorDict expected = loaded.state_but_gradients();
  check_state_dict("optimizer", expected, under_settings_of("optimizer", expected, given));
  for (size_t g = 0; g < group_count(); ++g)
    loaded.set_lr(g, given.at(fmt::format("groups.{}.lr", g)).item());

  for (size_t index = 0; const auto& [slot, group] : slots) {
    const Tensor& parameter = slot->parameter;
    for (size_t i = 0; i < slot->state.size(); ++i) {
      const Tensor saved = given.at(state_key(index, group->state_names[i])).detach();
      slot->state[i] =
          adopt ? saved.to(parameter.dtype()).contiguous() : zeros_like(parameter).copy_(saved);
    }
    if (const RowGradient& gradient = gradients[index++]; gradient.rows.defined()) {
      set_row_gradient(parameter, gradient);
    } else if (gradient.values.defined() || adopt) {
      parameter.set_grad(gradient.values);
    }
  }
  loaded_rates_ = loaded.rates();
  for (const auto& weak : links_) {
    const auto link = weak.lock();
    if (!link) continue;
    if (!link->displaced) link->displaced = rates();
    if (link->displaced == loaded_rates_) link->displaced.reset();
  }
  groups_ = std::move(loaded.groups_);
}

}  // namespace spool::optim
