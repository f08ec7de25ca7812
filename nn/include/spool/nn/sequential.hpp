#pragma once

#include <tuple>
#include <type_traits>

#include "spool/nn/recurrent.hpp"

namespace spool::nn {

/// A chain of any callables, whose types may change along the way. It owns a temporary and borrows
/// a variable. Those that are modules are named "0", "1", ….
///
/// A recurrent layer's result goes whole to a stage that takes it, such as LastTimeStep. Any other
/// stage gets its `output`. A stage that takes only a Tensor gets a batch's real tokens.
template <class... Stages>
class Sequential : public Module {
 public:
  explicit Sequential(Stages... stages) : stages_(std::forward<Stages>(stages)...) {}

  template <class X>
  auto operator()(const X& input) const {
    return run_from<0>(input);
  }

  template <size_t Index>
  auto& get() {
    return std::get<Index>(stages_);
  }

  void visit(Visitor& v) override {
    size_t index = 0;
    const auto visit_stage = [&]<class Stage>(Stage& stage) {
      static_assert(!std::is_const_v<Stage> || !std::derived_from<Stage, Module>,
                    "Sequential cannot borrow a const module");
      if constexpr (std::derived_from<Stage, Module>) v(std::to_string(index), stage);
      ++index;
    };
    std::apply([&](auto&... stages) { (visit_stage(stages), ...); }, stages_);
  }

 private:
  template <size_t Index, class X>
  auto run_from(const X& value) const {
    if constexpr (Index == sizeof...(Stages)) {
      return value;
    } else if constexpr (requires { std::get<Index>(stages_)(value); }) {
      return run_from<Index + 1>(std::get<Index>(stages_)(value));
    } else if constexpr (requires { value.output; }) {
      return run_from<Index>(value.output);
    } else {
      return run_from<Index + 1>(
          map_tokens(value, [&](const Tensor& x) { return std::get<Index>(stages_)(x); }));
    }
  }

  mutable std::tuple<Stages...> stages_;  // a stage's call need not be const
};

template <class... Stages>
Sequential(Stages&&...) -> Sequential<Stages...>;

}  // namespace spool::nn
