#pragma once

#include <tuple>
#include <type_traits>

#include "spool/nn/pooling.hpp"

namespace spool::nn {
namespace detail {

/// What a chain gives if one of its stages does not take what comes to it.
struct Mismatch {};

template <class... Stages>
struct Chain {
  template <size_t Index = 0, class X>
  auto run(const X& value) {
    if constexpr (Index == sizeof...(Stages)) {
      return value;
    } else if constexpr (requires { std::get<Index>(stages)(value); }) {
      return run<Index + 1>(std::get<Index>(stages)(value));
    } else if constexpr (requires { value.output; }) {
      return run<Index>(value.output);
    } else if constexpr (Batch<X> && requires(const Tensor& x) { std::get<Index>(stages)(x); }) {
      return run<Index + 1>(
          map_tokens(value, [&](const Tensor& x) { return std::get<Index>(stages)(x); }));
    } else {
      return Mismatch{};
    }
  }

  /// Numbers the stages from `index` on.
  void visit(Visitor& v, size_t& index) {
    const auto visit_stage = [&]<class Stage>(Stage& stage) {
      static_assert(!std::is_const_v<Stage> || !std::derived_from<Stage, Module>,
                    "Sequential cannot borrow a const module");
      if constexpr (std::derived_from<Stage, Module>) v(std::to_string(index), stage);
      ++index;
    };
    std::apply([&](auto&... each) { (visit_stage(each), ...); }, stages);
  }

  std::tuple<Stages...> stages;
};

}  // namespace detail

/// A chain of any callables, whose types may change along the way. It owns a temporary and borrows
/// a variable. Those that are modules are named "0", "1", ….
///
/// A recurrent layer's result goes whole to a stage that takes it, such as LastTimeStep. Any other
/// stage gets its `output`. A stage that takes only a Tensor gets a batch's real tokens.
template <class... Stages>
class Sequential : public Module {
 public:
  explicit Sequential(Stages... stages) : chain_{{std::forward<Stages>(stages)...}} {}

  template <class X>
  auto operator()(const X& input) const {
    static_assert(!std::same_as<decltype(chain_.run(input)), detail::Mismatch>,
                  "a stage of this Sequential has no operator() for what the one before it gives");
    return chain_.run(input);
  }

  template <size_t Index>
  auto& get() {
    return std::get<Index>(chain_.stages);
  }

  void visit(Visitor& v) override {
    size_t index = 0;
    chain_.visit(v, index);
  }

 private:
  mutable detail::Chain<Stages...> chain_;  // a stage's call need not be const
};

/// The same as a member, where C++ does not deduce types: `nn::Sequential<> mlp{nn::Linear(8, 32),
/// nn::ReLU()};`. It returns the type that it takes, so it cannot pool a batch.
template <>
class Sequential<> : public Module {
 public:
  Sequential() = default;
  template <class... Stages>
    requires(!(std::same_as<std::remove_cvref_t<Stages>, Sequential> && ...) ||
             sizeof...(Stages) > 1)
  explicit Sequential(Stages&&... stages) {
    append(std::forward<Stages>(stages)...);
  }

  /// Adds stages at the end, and owns them; `std::ref(layer)` lends one. A recurrent layer and its
  /// LastTimeStep must come in one call.
  template <class... Stages>
  void append(Stages&&... stages) {
    static_assert((std::constructible_from<std::unwrap_ref_decay_t<Stages>, Stages> && ...),
                  "Sequential<> owns its stages: pass std::move(layer), or std::ref(member)");
    using First = std::remove_cvref_t<std::tuple_element_t<0, std::tuple<Stages...>>>;
    require(links_.empty() || !std::same_as<First, LastTimeStep>,
            "Sequential<>: append LastTimeStep in the same call as the layer before it");
    links_.push_back(std::make_unique<LinkOf<std::unwrap_ref_decay_t<Stages>...>>(
        std::forward<Stages>(stages)...));
  }

  template <Input X>
  X operator()(const X& input) const {
    return std::get<X>(run(input));
  }

  void visit(Visitor& v) override;

 private:
  struct Link {
    virtual ~Link() = default;
    virtual AnyInput run(const AnyInput& input) = 0;
    virtual void visit(Visitor& v, size_t& index) = 0;
  };

  template <class... Stages>
  struct LinkOf final : Link {
    explicit LinkOf(Stages... stages) : chain{{std::forward<Stages>(stages)...}} {}

    template <class Y>
    static AnyInput as_input(const Y& result) {
      if constexpr (Input<Y>) {
        return result;
      } else if constexpr (requires { result.output; }) {
        return result.output;
      } else {
        fail("Sequential<>: a stage has no operator() for this kind of input, or gives no tensor");
      }
    }
    AnyInput run(const AnyInput& input) override {
      return std::visit([&](const auto& x) { return as_input(chain.run(x)); }, input);
    }
    void visit(Visitor& v, size_t& index) override { chain.visit(v, index); }

    detail::Chain<Stages...> chain;
  };

  AnyInput run(const AnyInput& input) const;

  std::vector<std::unique_ptr<Link>> links_;
};

template <class... Stages>
Sequential(Stages&&...) -> Sequential<Stages...>;

}  // namespace spool::nn
