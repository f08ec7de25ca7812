#include "trees/expressions.hpp"

#include <algorithm>

namespace trees {
namespace {

int64_t draw(int64_t low, int64_t high) { return randint(low, high, {}).item<int64_t>(); }

Expression random_digit() {
  const int64_t digit = draw(0, digits);
  return {std::to_string(digit), {digit}, digit};
}

}  // namespace

Expression random_list(int64_t depth) {
  const int64_t op = draw(0, std::ssize(operators));
  std::string text = fmt::format("[{}", operators.at(op));
  Tree tree{digits + op};
  std::vector<int64_t> values(draw(2, 6));
  for (int64_t& value : values) {
    Expression item = depth > 1 && draw(0, 3) == 0 ? random_list(depth - 1) : random_digit();
    text += " " + item.text;
    tree = {.children = {std::move(tree), std::move(item.tree)}};
    value = item.value;
  }
  const std::array results{std::ranges::min(values), std::ranges::max(values), values.front(),
                           values.back()};
  return {text + "]", std::move(tree), results.at(op)};
}

}  // namespace trees
