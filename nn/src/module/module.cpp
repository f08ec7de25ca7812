#include "spool/nn/module.hpp"

#include <algorithm>
#include <atomic>

#include "module/evaluations.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {

void Visitor::operator()(std::string_view name, Module& child) {
  const size_t before = prefix_.size();
  if (!name.empty()) prefix_.append(name).push_back('.');
  if (training_) {
    child.training_ = *training_;
    child.evaluation_.reset();
  }
  std::atomic_ref(child.visited_).store(true);  // threads may list one module's parameters at once
  newest_ = std::max(newest_, child.number_);
  child.visit(*this);
  prefix_.resize(before);
}

void Visitor::operator()(std::string_view name, Tensor& parameter) {
  if (on_tensor_ && parameter.defined()) on_tensor_(prefix_ + std::string(name), parameter, false);
}

void Visitor::buffer(std::string_view name, Tensor& tensor) {
  if (on_tensor_ && tensor.defined()) on_tensor_(prefix_ + std::string(name), tensor, true);
}

void Module::for_each_tensor(const Visitor::OnTensor& f) const {
  // `visit` only names members, and a visitor with no mode to set only marks them as seen.
  Visitor(f, std::nullopt)("", const_cast<Module&>(*this));
}

void Module::train(bool on) {
  Visitor visitor(nullptr, on);
  visitor("", *this);
  if (!on) evaluation_ = begin_evaluation({number_, visitor.newest_});
}

bool Module::missed_by_eval() const {
  return !std::atomic_ref(const_cast<bool&>(visited_)).load() && seems_evaluated(number_);
}

std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const {
  std::vector<std::pair<std::string, Tensor>> found;
  for_each_tensor([&](const std::string& name, const Tensor& tensor, bool is_buffer) {
    if (is_buffer || std::any_of(found.begin(), found.end(),
                                 [&](const auto& seen) { return seen.second.is(tensor); }))
      return;
    found.emplace_back(name, tensor);
    // A child's own name for a parameter must not replace its parent's fuller one.
    const bool nameable = tensor.requires_grad() || !tensor.name().empty();  // perhaps frozen since
    if (nameable && !tensor.name().ends_with(name)) tensor.named(name);
  });
  return found;
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> tensors;
  for (auto& [name, tensor] : named_parameters()) tensors.push_back(std::move(tensor));
  return tensors;
}

std::vector<std::pair<std::string, Tensor>> Module::named_buffers() const {
  std::vector<std::pair<std::string, Tensor>> buffers;
  for_each_tensor([&](const std::string& name, const Tensor& tensor, bool is_buffer) {
    if (is_buffer) buffers.emplace_back(name, tensor);
  });
  return buffers;
}

TensorDict Module::state_dict() const {
  TensorDict state;
  for_each_tensor([&](const std::string& name, const Tensor& tensor, bool /*is_buffer*/) {
    require(state.emplace(name, tensor.detach()).second,
            "state_dict: visit gives two tensors the name \"{}\"", name);
  });
  return state;
}

IncompatibleKeys Module::load_state_dict(const TensorDict& state, const LoadOptions& options) {
  const TensorDict own = state_dict();
  IncompatibleKeys keys = check_state_dict("module", own, state, options.strict);
  // A copy, in case the state shares this module's weights.
  for (const auto& [name, tensor] : clone(state)) {
    if (const auto target = own.find(name); target != own.end()) target->second.copy_(tensor);
  }
  return keys;
}

void Module::to(DType dtype) {
  require(is_floating(dtype), "Module::to: expected Float32 or Float64, got {}", dtype);
  for_each_tensor([&](const std::string& /*name*/, const Tensor& tensor, bool /*is_buffer*/) {
    if (is_floating(tensor.dtype())) tensor.to_(dtype);
  });
}

void Module::requires_grad_(bool on) {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_(on);
}

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

std::vector<std::string> unlisted_parameters(const Module& model, const Tensor& loss) {
  return loss.tape().leaves_besides(model.parameters());
}

}  // namespace spool::nn
