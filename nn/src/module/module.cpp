#include "spool/nn/module.hpp"

#include <atomic>
#include <mutex>
#include <unordered_set>

#include "fused/frozen.hpp"
#include "spool/autograd.hpp"
#include "training/leaves.hpp"

namespace spool::nn {

namespace {

/// Threads may visit a module at once.
std::mutex naming;

class NamedError : public Error {
  using Error::Error;
};

/// Notices a model that computes with a LoRA which its own `visit` does not name.
struct OutsideLoRA {
  void see(const std::string& name, const Tensor& tensor) {
    is_adapted = is_adapted || has_addend(tensor);
    is_named = is_named || name.ends_with("lora_A");
  }
  bool found() const { return is_adapted && !is_named; }

  bool is_adapted = false, is_named = false;
};

}  // namespace

void Visitor::operator()(std::string_view name, Module& child) {
  const size_t before = prefix_.size();
  const std::string path =
      name.empty() ? prefix_.substr(0, before - 1) : prefix_ + std::string(name);
  if (!name.empty()) prefix_ = path + '.';
  if (training_) child.training_ = *training_;
  if (claims_) {
    std::atomic_ref(child.visited_).store(true);
    const std::scoped_lock lock(naming);
    if (!child.path_.ends_with(path)) child.path_ = path;
  }
  if (on_module_) on_module_(path, child, false);
  child.visit(*this);
  if (on_module_) on_module_(path, child, true);
  prefix_.resize(before);
}

void Visitor::operator()(std::string_view name, Tensor& parameter) {
  reach(name, parameter, false);
}

void Visitor::buffer(std::string_view name, Tensor& tensor) { reach(name, tensor, true); }

void Visitor::reach(std::string_view name, const Tensor& tensor, bool is_buffer) {
  if (!tensor.defined()) return;
  mark_as_state(tensor);
  if (claims_ && !is_frozen_matrix(tensor)) claim(tensor);
  if (on_tensor_) on_tensor_(prefix_ + std::string(name), tensor, is_buffer);
}

void Module::for_each_tensor(const Visitor::OnTensor& f) const {
  // `visit` only names members, and a visitor with no mode to set only marks them as seen.
  Visitor(f, std::nullopt)("", const_cast<Module&>(*this));
}

void Module::train(bool on) { Visitor(nullptr, on)("", *this); }

double Module::dropout_now(const char* layer, double p) const {
  if (!training_ || p == 0) return 0;
  require_visited(layer);
  return p;
}

void Module::require_visited(const char* layer) const {
  require(is_grad_enabled() || std::atomic_ref(const_cast<bool&>(visited_)).load(),
          "{}: it is in training mode under NoGrad, and no visit has ever reached it. Name it in "
          "its module's visit and call eval(), or call train() if this is meant",
          layer);
}

void Module::rethrow_with_name(const Error& error) const {
  const std::scoped_lock lock(naming);
  if (path_.empty() || typeid(error) != typeid(Error)) throw;
  throw NamedError(fmt::format("{} (in {})", error.what(), spool::detail::printable(path_)));
}

std::vector<std::pair<std::string, Module*>> Module::modules(bool children_first) {
  std::vector<std::pair<std::string, Module*>> found;
  std::unordered_set<const void*> seen;
  Visitor visitor(nullptr, std::nullopt);
  visitor.on_module_ = [&](const std::string& name, Module& module, bool is_after) {
    if (is_after == children_first && seen.insert(&module).second)
      found.emplace_back(name, &module);
  };
  visitor("", *this);
  return found;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() { return modules(false); }

std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const {
  std::vector<std::pair<std::string, Tensor>> found;
  std::unordered_set<const void*> seen;
  OutsideLoRA lora;
  bool trains = false;
  for_each_tensor([&](const std::string& name, const Tensor& tensor, bool is_buffer) {
    lora.see(name, tensor);
    trains = trains || tensor.requires_grad();
    if (is_buffer || is_frozen_matrix(tensor) || !seen.insert(identity_of(tensor)).second) return;
    require(is_trainable_or_frozen(tensor),
            "parameters: visit names \"{0}\" as a parameter, but it would never train. Call "
            "requires_grad_() on it, or requires_grad_(false) to freeze it, or name it with "
            "v.buffer",
            name);
    found.emplace_back(name, tensor);
    // A child's own name for a parameter must not replace its parent's fuller one.
    const bool nameable = tensor.requires_grad() || !tensor.name().empty();  // perhaps frozen since
    if (nameable && !tensor.name().ends_with(name)) tensor.named(name);
  });
  require(trains || !lora.found(),
          "parameters: the model is frozen, and only its LoRA trains; use the LoRA's parameters()");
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
  OutsideLoRA lora;
  for_each_tensor([&](const std::string& name, const Tensor& tensor, bool /*is_buffer*/) {
    lora.see(name, tensor);
    const auto [entry, is_new] =
        state.emplace(name, is_frozen_matrix(tensor) ? shown_copy(tensor) : tensor.detach());
    require(is_new, "state_dict: visit gives two tensors the name \"{}\"", name);
    mark_as_state(entry->second);
  });
  require(!lora.found(),
          "state_dict: the model computes with a LoRA, which its state would lack. Call the LoRA's "
          "merge() first, or save the LoRA instead");
  return state;
}

IncompatibleKeys Module::load_state_dict(const TensorDict& state, const LoadOptions& options) {
  const TensorDict own = state_dict();
  IncompatibleKeys keys = check_state_dict(
      "module", own, detail::Members::agreed(detail::Members::ties(*this), state), options.strict);
  // A copy, in case the state shares this module's weights.
  const TensorDict given = clone(state);
  for_each_tensor([&](const std::string& name, const Tensor& tensor, bool /*is_buffer*/) {
    if (!given.contains(name)) return;
    is_frozen_matrix(tensor) ? refill_matrix(tensor, given.at(name))
                             : void(own.at(name).copy_(given.at(name)));
  });
  return keys;
}

void Module::to(DType dtype) {
  require(is_floating(dtype), "Module::to: expected Float32 or Float64, got {}", dtype);
  for_each_tensor([&](const std::string& /*name*/, const Tensor& tensor, bool /*is_buffer*/) {
    if (is_floating(tensor.dtype()) && tensor.dtype() != dtype) tensor.to_(dtype);
  });
}

void Module::requires_grad_(bool on) {
  Visitor visitor(
      [&](const std::string& /*name*/, const Tensor& tensor, bool is_buffer) {
        require(!on || !has_addend(tensor),
                "requires_grad_: the model has a LoRA; merge() or destroy that first");
        if (on && is_frozen_matrix(tensor)) thaw_as(tensor, thawed_copy(tensor));
        if (!is_buffer && !is_frozen_matrix(tensor)) tensor.requires_grad_(on);
      },
      std::nullopt);
  visitor.claims_ = false;  // a frozen layer still has a mode, which `eval()` must reach
  visitor("", *this);
}

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

std::vector<std::string> unlisted_parameters(const Module& model, const Tensor& loss) {
  return loss.tape().leaves_besides(model.parameters());
}

}  // namespace spool::nn
