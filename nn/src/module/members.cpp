// What is asked of a module's members besides their values: which are tied, and who holds them.
#include <algorithm>
#include <unordered_map>

#include "fused/frozen.hpp"
#include "layers/parameters.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/module.hpp"
#include "training/leaves.hpp"

namespace spool::nn {
namespace {

/// Those that this thread made.
thread_local std::vector<std::weak_ptr<Module*>> living_modules;

std::shared_ptr<Module*> enlisted(Module* module) {
  if (living_modules.size() == living_modules.capacity()) {
    std::erase_if(living_modules, [](const auto& living) { return living.expired(); });
    living_modules.reserve(2 * living_modules.size());
  }
  auto self = std::make_shared<Module*>(module);
  living_modules.emplace_back(self);
  return self;
}

bool agree(const Tensor& a, const Tensor& b) {
  // A wrong shape has an error of its own.
  return a.shape() != b.shape() || all((a == b) | (isnan(a) & isnan(b))).item<bool>();
}

}  // namespace

Parameter::Parameter(const Tensor& values) : Tensor(parameter("Parameter", values.detach())) {}

Module::Module() : self_(enlisted(this)) {}

Module::~Module() = default;

Module::Module(Module&& other) noexcept { *this = std::move(other); }

Module& Module::operator=(Module&& other) noexcept {
  if (this == &other) return *this;
  if (!self_) self_ = enlisted(this);
  training_ = other.training_;
  visited_ = other.visited_;
  other.self_.reset();  // what is left of it may not bear a visit
  return *this;
}

void detail::Members::visit_holders_of(const Tensor& parameter) {
  for (const std::weak_ptr<Module*>& living : std::vector(living_modules)) {
    const std::shared_ptr<Module*> module = living.lock();
    if (!module) continue;
    bool holds = false;
    Visitor probe([&](const std::string& /*name*/, const Tensor& tensor,
                      bool /*is_buffer*/) { holds = holds || tensor.is(parameter); },
                  std::nullopt);
    probe.claims_ = false;
    probe("", **module);
    if (holds) Visitor(nullptr, std::nullopt)("", **module);
  }
}

std::vector<detail::Members::Tie> detail::Members::ties(const Module& module) {
  std::vector<Tie> names;
  std::unordered_map<const void*, size_t> places;
  module.for_each_tensor([&](const std::string& name, const Tensor& tensor, bool /*is_buffer*/) {
    const auto [place, is_new] = places.emplace(identity_of(tensor), names.size());
    (is_new ? names.emplace_back() : names[place->second]).push_back(name);
  });
  std::erase_if(names, [](const Tie& tie) { return tie.size() == 1; });
  return names;
}

bool detail::Members::has_frozen_matrix(const Module& module) {
  bool found = false;
  module.for_each_tensor([&](const std::string& /*name*/, const Tensor& tensor,
                             bool /*is_buffer*/) { found = found || is_frozen_matrix(tensor); });
  return found;
}

TensorDict detail::Members::agreed(const std::vector<Tie>& ties, TensorDict state) {
  for (const Tie& tie : ties) {
    const auto given =
        std::ranges::find_if(tie, [&](const auto& name) { return state.contains(name); });
    if (given == tie.end()) continue;
    const Tensor& values = state.at(*given);
    for (const std::string& name : tie) {
      const Tensor& other = state.try_emplace(name, values).first->second;
      require(other.is(values) || agree(values, other),
              "load_state_dict: \"{}\" and \"{}\" are tied, but the state has different values for "
              "them, and nothing was loaded; untie them, or erase one from the state",
              *given, name);
    }
  }
  return state;
}

}  // namespace spool::nn
