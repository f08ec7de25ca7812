#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "spool/autograd/primitive.hpp"

namespace spool {

namespace detail {
struct Observers;
}

/// A primitive that has just run. An optional tensor that was left out is undefined.
struct ForwardStep {
  std::string_view name;
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
};

/// An entry that backward has just passed. A gradient that nothing gave or wants is undefined.
struct BackwardStep {
  /// The entry's number in the printed tape.
  size_t index;
  std::string_view name;
  /// One for each of the op's outputs.
  std::vector<Tensor> incoming;
  /// One for each of its inputs, as the derivative gave it: before any broadcasting is undone.
  Gradients shares;
};

/// What became of the ops in one run of `batched` or of a compiled `scan`.
struct FusionReport {
  std::string_view name;
  /// The calls of ops that have weights, such as `linear`, and how many they were joined into.
  int64_t products = 0;
  int64_t joined_products = 0;
  /// The calls of elementwise ops, which fuse and join, and of views.
  int64_t fused = 0;
  int64_t views = 0;
  /// The other ops that ran one by one, how often, and why.
  std::map<std::string_view, int64_t> unfused{};
  std::map<std::string_view, std::string_view> reasons{};
  /// Whether a sample of `batched` stopped it, which `.independent` would have spared.
  bool wants_independence = false;
  /// The op that needed results before the end, or "a read" of values, or "".
  std::string_view stopped_by{};
};

/// While it lives, it sees each primitive and each backward step on its thread, but not the ops
/// inside them. Observers must be destroyed on that thread, and not from inside an op.
class Observer {
 public:
  Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer();

  /// How much an observer must see. Each level rules out more of the fast paths: at `Times`, a
  /// weight's share may be a product that is yet to be taken; at `EveryOp`, nothing is fused or
  /// batched.
  enum class Detail : uint8_t { Times, Gradients, EveryOp };

 protected:
  virtual Detail detail() const { return Detail::Gradients; }
  virtual void on_fusion(const FusionReport& /*report*/) {}
  /// Just before each step of either kind.
  virtual void on_begin() {}
  virtual void on_forward(const ForwardStep& /*step*/) {}
  virtual void on_backward(const BackwardStep& /*step*/) {}
  /// Under `create_graph`, the ops inside a derivative are recorded. To see them, return a new
  /// observer, which lives while that derivative runs.
  virtual std::unique_ptr<Observer> observe_derivative() { return nullptr; }

 private:
  friend struct detail::Observers;
  Observer* next_;
};

/// Calls a function on each backward step. By default it prints the step with its gradients' norms.
class BackwardObserver : public Observer {
 public:
  BackwardObserver();
  explicit BackwardObserver(std::function<void(const BackwardStep&)> callback)
      : callback_(std::move(callback)) {}

 protected:
  void on_backward(const BackwardStep& step) override { callback_(step); }

 private:
  std::function<void(const BackwardStep&)> callback_;
};

/// Anomaly mode: throws an Error at the first op or derivative that gives NaN or an infinity. A
/// view makes no values, so it does not count; nor does passing on a -inf, which masks are made of.
class DetectAnomaly : public Observer {
 protected:
  Detail detail() const override { return Detail::EveryOp; }
  void on_forward(const ForwardStep& step) override;
  void on_backward(const BackwardStep& step) override;
};

/// The entry's number and name, and the norm of each gradient.
std::string to_string(const BackwardStep& step);

}  // namespace spool

template <>
struct fmt::formatter<spool::BackwardStep> : spool::detail::ToStringFormatter {};
