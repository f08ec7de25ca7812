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
struct Members;
}  // namespace detail

/// A tensor that trains: `nn::Parameter scale{ones({8})};`. It shares the elements of `values`.
class Parameter : public Tensor {
 public:
  Parameter() = default;
  explicit Parameter(const Tensor& values);
};

/// What a module names its members to. An undefined tensor or an empty optional is passed over.
class Visitor {
 public:
  /// A child module.
  void operator()(std::string_view name, Module& child);
  /// A parameter: it requires a gradient, or was frozen with `requires_grad_(false)`.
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
  friend struct detail::Members;
  using OnTensor =
      std::function<void(const std::string& name, const Tensor& tensor, bool is_buffer)>;
  Visitor(OnTensor on_tensor, std::optional<bool> training)
      : on_tensor_(std::move(on_tensor)), training_(training) {}

  void reach(std::string_view name, const Tensor& tensor, bool is_buffer);

  OnTensor on_tensor_;
  /// Called before a module's members are visited, and again after them.
  std::function<void(const std::string& name, Module& module, bool is_after)> on_module_;
  /// The mode to put each module in, if any.
  std::optional<bool> training_;
  std::string prefix_;
  /// Whether the modules and the tensors that it reaches count as named by a `visit`.
  bool claims_ = true;
};

struct LoadOptions {
  /// Whether a missing or unexpected name is an error. A wrong shape always is.
  bool strict = true;
};

/// A model, or part of one. Children are plain members, named once in `visit`.
class Module {
 public:
  Module();
  Module(Module&& other) noexcept;
  Module& operator=(Module&& other) noexcept;
  Module(const Module&) = delete;  // pass it by reference, or make another and load_state_dict
  Module& operator=(const Module&) = delete;
  virtual ~Module();

  /// Names each child, parameter and buffer. Everything below works by walking it.
  virtual void visit(Visitor& /*visitor*/) {}

  /// Each parameter once, in the order visited. Tapes and optimizers then use their names here.
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  /// This module, as "", and each one inside it once. A parent comes before its children.
  std::vector<std::pair<std::string, Module*>> named_modules();
  /// Calls `f` on those of them that are a `Kind`, children first:
  /// `model.apply<nn::Linear>([](nn::Linear& layer) { … })`.
  template <std::derived_from<Module> Kind = Module, class F>
  void apply(const F& f) {
    static_assert(std::invocable<F, Kind&>, "name the kind of module: apply<nn::Linear>(f)");
    for (const auto& [name, module] : modules(true)) {
      if (auto* const found = dynamic_cast<Kind*>(module)) f(*found);
    }
  }

  /// Parameters and buffers under PyTorch's names. It shares their elements: `clone` keeps a copy.
  TensorDict state_dict() const;
  /// Checks every name and shape, and only then writes in place, so optimizers stay valid. One
  /// of their names is enough for tied weights, and two must agree.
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
  /// `p` in training, and else 0. If that is above 0, it calls `require_visited`.
  double dropout_now(const char* layer, double p) const;
  /// Throws under `NoGrad` if no `visit` has ever reached this layer, since `eval()` cannot have.
  void require_visited(const char* layer) const;
  /// In a `catch`, throws the error on with this member's name, unless an inner layer has named it.
  [[noreturn]] void rethrow_with_name(const Error& error) const;

 private:
  friend class Visitor;
  friend struct detail::Members;
  void for_each_tensor(const Visitor::OnTensor& f) const;
  std::vector<std::pair<std::string, Module*>> modules(bool children_first);

  bool training_ = true;
  bool visited_ = false;
  /// The fullest name that a `visit` has given it.
  std::string path_;
  /// Its thread's list of living modules points here.
  std::shared_ptr<Module*> self_;
};

/// A vector of modules that is itself one, with children named "0", "1", ….
template <std::derived_from<Module> Member>
class ModuleList : public Module, public std::vector<Member> {
 public:
  void visit(Visitor& v) override {
    for (size_t i = 0; i < this->size(); ++i) v(std::to_string(i), (*this)[i]);
  }
};

namespace detail {

struct Members {
  using Tie = std::vector<std::string>;

  /// The names of each tensor that has several.
  static std::vector<Tie> ties(const Module& module);
  /// `state` with a tensor for every name of each tie that it has one for. Throws if two differ.
  static TensorDict agreed(const std::vector<Tie>& ties, TensorDict state);
  /// If so, its `state_dict()` holds copies, and cannot be written to in place.
  static bool has_frozen_matrix(const Module& module);
  /// Visits those of this thread's modules that hold `parameter`.
  static void visit_holders_of(const Tensor& parameter);
};

}  // namespace detail

/// A line on each trainable leaf that `loss` depends on and `model.parameters()` misses: the sign
/// of a member that `visit` forgot, which no optimizer would train. Call it before `backward()`.
std::vector<std::string> unlisted_parameters(const Module& model, const Tensor& loss);

}  // namespace spool::nn

template <>
struct fmt::formatter<spool::nn::Parameter> : fmt::formatter<spool::Tensor> {};
