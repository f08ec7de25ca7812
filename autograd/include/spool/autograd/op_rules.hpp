#pragma once

#include "spool/autograd/op.hpp"

// How an `Op` reaches the rules of any struct, and what it does for those that are left out.
/// @cond
namespace spool::detail {

Tensor view_of(const Tensor& base, const autograd::Layout& layout);
[[noreturn]] void throw_no_rule(const char* op, const char* rule);

}  // namespace spool::detail

template <class T>
struct spool::autograd::Op::RulesOf final : Rules {
  static constexpr bool is_shaped = requires(const T& t, Inputs x) { t.shape(x); };
  static constexpr bool has_one_result = requires(const T& t, Inputs x) { t.shape(x).dtype; };

  explicit RulesOf(T&& given) : op(std::move(given)) {}

  static const T* op_in(const Rules& rules) {
    return typeid(rules) == typeid(RulesOf) ? &static_cast<const RulesOf&>(rules).op : nullptr;
  }

  Rules* copy_to(void* place) const override { return new (place) RulesOf(*this); }
  const char* name() const override { return op.name; }

  bool equals(const Rules& rules) const override {
    const T* other = op_in(rules);
    if constexpr (std::equality_comparable<T>) return other != nullptr && op == *other;
    return other != nullptr && std::is_empty_v<T>;
  }

  std::vector<Layout> shape([[maybe_unused]] Inputs inputs) const override {
    if constexpr (is_shaped) return {op.shape(inputs)};
    detail::throw_no_rule(op.name, "shape");
  }

  bool has_shape() const override { return is_shaped; }
  bool is_composed() const override {
    return requires { &T::compose; };
  }
  void compose([[maybe_unused]] Inputs inputs, [[maybe_unused]] Results& results) const override {
    if constexpr (requires { op.compose(inputs).defined(); }) {
      results.emplace_back(op.compose(inputs));
    } else if constexpr (requires { &T::compose; }) {
      for (Tensor& result : op.compose(inputs)) results.emplace_back(std::move(result));
    }
  }

  bool has_check() const override {
    return requires { &T::check; };
  }
  void check([[maybe_unused]] Inputs inputs) const override {
    if constexpr (requires { &T::check; }) op.check(inputs);
  }

  void run([[maybe_unused]] Inputs inputs, [[maybe_unused]] detail::Recorder& recorder,
           [[maybe_unused]] Results& results) const override {
    if constexpr (!is_shaped) {
      detail::throw_no_rule(op.name, "shape");
    } else if constexpr (!requires { &T::compute; }) {
      const Layout layout = op.shape(inputs);
      if (!layout.strides) detail::throw_no_rule(op.name, "compute");
      results.emplace_back(detail::view_of(inputs[0], layout));
    } else if constexpr (has_one_result) {
      const Layout layout = op.shape(inputs);
      check(inputs);
      Forward forward(inputs, {&layout, 1}, recorder);
      results.emplace_back(op.compute(forward));
    } else {
      const std::vector<Layout> layouts = op.shape(inputs);
      check(inputs);
      Forward forward(inputs, layouts, recorder);
      for (Tensor& result : op.compute(forward)) results.emplace_back(std::move(result));
    }
  }

  Gradients derivative([[maybe_unused]] const Backward& backward) const override {
    if constexpr (requires { &T::derivative; }) return op.derivative(backward);
    detail::throw_no_rule(op.name, "derivative");
  }

  std::optional<Joining> batching([[maybe_unused]] Inputs inputs) const override {
    if constexpr (requires { &T::batching; }) return op.batching(inputs);
    return std::nullopt;
  }

  void settings([[maybe_unused]] Settings& settings) const override {
    if constexpr (requires { &T::settings; }) op.settings(settings);
  }

  std::string formula([[maybe_unused]] size_t input) const override {
    if constexpr (requires { &T::formula; }) return op.formula(input);
    return {};
  }

  T op;
};
/// @endcond
