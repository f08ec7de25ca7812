#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "spool/autograd/state.hpp"

namespace spool::nn {

class Module;
namespace detail {
struct Evaluation;
/// Counts the modules made.
uint64_t next_module_number();
}  // namespace detail

/// What a module names its members to. An undefined tensor or an empty optional is passed over.
class Visitor {
 public:
  /// A child module.
  void operator()(std::string_view name, Module& child);
  /// A parameter.
  void operator()(std::string_view name, Tensor& parameter);
  /// A tensor that is saved and loaded, but not trained.
  void buffer(std::string_view name, Tensor& tensor);

  /// A list of modules or parameters, named "name.0", "name.1", ….
  template <class List>
    requires std::same_as<List, std::vector<typename List::value_type>>
  void operator()(std::string_view name, List& list) {
    for (size_t i = 0; i < list.size(); ++i)
      (*this)(std::string(name) + "." + std::to_string(i), list[i]);
  }

  template <class Member>
  void operator()(std::string_view name, std::optional<Member>& member) {
    if (member) (*this)(name, *member);
  }

 private:
  friend class Module;
  using OnTensor =
      std::function<void(const std::string& name, const Tensor& tensor, bool is_buffer)>;
  Visitor(OnTensor on_tensor, std::optional<bool> training)
      : on_tensor_(std::move(on_tensor)), training_(training) {}

  OnTensor on_tensor_;
  /// The mode to put each module in, if any.
  std::optional<bool> training_;
  std::string prefix_;
  /// The highest number of any module visited.
  uint64_t newest_ = 0;
};

struct LoadOptions {
  /// Whether a missing or unexpected name is an error. A wrong shape always is.
  bool strict = true;
};

/// A model, or part of one. Children are plain members, named once in `visit`.
class Module {
 public:
  Module() = default;
  Module(Module&&) = default;
  Module& operator=(Module&&) = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  /// Names each child, parameter and buffer. Everything below works by walking it.
  virtual void visit(Visitor& /*visitor*/) {}

  /// Each parameter once, in the order visited. Tapes and optimizers then use their names here.
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;

  /// Parameters and buffers under PyTorch's names. It shares their elements: `clone` keeps a copy.
  TensorDict state_dict() const;
  /// Checks every name and shape, and only then writes in place, so optimizers stay valid.
  IncompatibleKeys load_state_dict(const TensorDict& state, const LoadOptions& options = {});

  /// Converts the float parameters and buffers in place. Ties and optimizers stay valid.
  void to(DType dtype);
  void requires_grad_(bool on = true);
  /// Unsets each parameter's gradient.
  void zero_grad();

  void train(bool on = true);
  void eval() { train(false); }
  bool is_training() const { return training_; }

 protected:
  /// Whether no `visit` has named this module, though it seems to belong to one under `eval()`.
  bool missed_by_eval() const;

 private:
  friend class Visitor;
  void for_each_tensor(const Visitor::OnTensor& f) const;

  bool training_ = true;
  bool visited_ = false;
  uint64_t number_ = detail::next_module_number();
  /// Set by this module's own `eval()`, until it next trains.
  std::shared_ptr<const detail::Evaluation> evaluation_;
};

/// A vector of modules that is itself one, with children named "0", "1", ….
template <std::derived_from<Module> Member>
class ModuleList : public Module, public std::vector<Member> {
 public:
  void visit(Visitor& v) override {
    for (size_t i = 0; i < this->size(); ++i) v(std::to_string(i), (*this)[i]);
  }
};

/// A line on each trainable leaf that `loss` depends on and `model.parameters()` misses: the sign
/// of a member that `visit` forgot, which no optimizer would train. Call it before `backward()`.
std::vector<std::string> unlisted_parameters(const Module& model, const Tensor& loss);

}  // namespace spool::nn
