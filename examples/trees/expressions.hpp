#pragma once

#include "trees/model.hpp"

// Nested lists such as [MAX 2 [MIN 7 4] 0], in the style of ListOps (Nangia and Bowman, 2018).
namespace trees {

/// Tokens 0 to 9 are the digits, which are also the values. The operators follow.
inline constexpr int64_t digits = 10;
inline constexpr std::array operators{"MIN", "MAX", "FIRST", "LAST"};
inline constexpr int64_t token_count = digits + std::ssize(operators);

struct Expression {
  std::string text;
  /// A list leans left: [MAX 2 0] is ((MAX 2) 0).
  Tree tree;
  int64_t value;
};

/// A list whose items are digits or, up to `depth` levels in all, lists.
Expression random_list(int64_t depth);

}  // namespace trees
