#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

// The rows of elementwise.def, as data.
namespace spool::kernels {

enum class Function : uint8_t {
#define SPOOL_ROW(name, ...) name,
#include "spool/autograd/ops/elementwise.def"
};

/// Calls `f` with each name in `formula`, and with each other character.
template <class F>
constexpr void for_each_token(std::string_view formula, const F& f) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz_0123456789";
  while (!formula.empty()) {
    const std::string_view token =
        formula.substr(0, std::max<size_t>(formula.find_first_not_of(letters), 1));
    formula.remove_prefix(token.size());
    f(token);
  }
}

/// One input's share of the gradient.
struct Share {
  constexpr Share(std::string_view text, std::array<std::string_view, 2> inputs)
      : formula(text), is_the_gradient(text == "g") {
    for_each_token(text, [&](std::string_view token) {
      const std::array<std::string_view, 3> names{inputs[0], inputs[1], "y"};
      for (size_t i = 0; i < 3; ++i) reads[i] = reads[i] || token == names[i];
    });
  }

  std::string_view formula;
  bool is_the_gradient;
  /// Whether the formula mentions the first input, the second and the result.
  std::array<bool, 3> reads{};
};

struct Definition {
  const char* name;
  size_t arity;
  std::array<const char*, 2> inputs;
  /// One that starts with an underscore is not used.
  std::array<const char*, 2> settings;
  std::array<Share, 2> shares;
};

inline constexpr std::array definitions{
#define SPOOL_ROW(name, arity, a, b, p, q, value, a_share, b_share) \
  Definition{#name, arity, {#a, #b}, {#p, #q}, {{{#a_share, {#a, #b}}, {#b_share, {#a, #b}}}}},
#include "spool/autograd/ops/elementwise.def"
};

/// A function, with values for its settings.
struct Mapping {
  constexpr Mapping(Function row, double first = 0, double second = 0)
      : function(row), settings{first, second} {}
  const Definition& definition() const { return definitions[static_cast<size_t>(function)]; }
  bool operator==(const Mapping&) const = default;

  Function function;
  std::array<double, 2> settings;
};

}  // namespace spool::kernels
