// The order of a program's work: level by level, first the products, and then the rest as it was
// written. Products that share a weight are joined wherever they can all be ready at once. So what
// does not depend on a state is multiplied many steps at a time, and samples advance together.
#include <algorithm>
#include <numeric>

#include "deferred/program.hpp"

namespace spool::deferred {
namespace {

/// More rows than this multiply no faster, and fall out of the cache before they are used.
constexpr int64_t most_joined_rows = 128;

struct WaitingProduct {
  size_t weight;
  /// The last level at which it holds up no other product, and the first at which it can run.
  int32_t due;
  int32_t ready;
  Instruction* op;

  auto operator<=>(const WaitingProduct&) const = default;
};

bool is_product(const Instruction& op) { return op.kind == Instruction::Kind::Product; }

/// By weight, and then by how soon they are due.
List<WaitingProduct> products_of(Program& program) {
  constexpr int32_t unread = INT32_MAX;
  List<int32_t> due(program.buffers.size(), unread);
  List<WaitingProduct> products;
  for (size_t i = program.instructions.size(); i-- > 0;) {
    Instruction& op = program.instructions[i];
    const int32_t result = op.result.buffer;
    const int32_t own = due[result] == unread ? program.buffers[result].level : due[result];
    if (is_product(op)) products.push_back({op.index, own, op.level, &op});
    program.for_each_operand(op, [&](const Place& operand) {
      due[operand.buffer] = std::min(due[operand.buffer], is_product(op) ? op.level - 1 : own);
    });
  }
  std::sort(products.begin(), products.end());
  return products;
}

/// Runs each product when the first of those that it joins is due. Returns them in their groups.
std::vector<std::span<const WaitingProduct>> join(std::span<const WaitingProduct> products) {
  std::vector<std::span<const WaitingProduct>> groups;
  while (!products.empty()) {
    const WaitingProduct& first = products[0];
    size_t count = 1;
    for (int64_t rows = first.op->rows; count < products.size(); ++count) {
      const WaitingProduct& next = products[count];
      rows += next.op->rows;
      if (next.weight != first.weight || next.ready > first.due || rows > most_joined_rows) break;
    }
    for (const WaitingProduct& product : groups.emplace_back(products.first(count)))
      product.op->level = first.due;
    products = products.subspan(count);
  }
  std::ranges::sort(groups, {},
                    [](const auto& group) { return std::pair(group[0].due, group.data()); });
  return groups;
}

/// Runs everything else as soon as it can. Returns how many of those each level has.
std::vector<size_t> level_the_rest(Program& program) {
  std::vector<size_t> counts;
  for (Instruction& op : program.instructions) {
    if (!is_product(op)) {
      program.for_each_operand(op, [&](const Place& operand) {
        op.level = std::max(op.level, program.buffers[operand.buffer].level);
      });
    }
    int32_t& level = program.buffers[op.result.buffer].level;
    level = std::max(level, op.level);
    if (op.level >= std::ssize(counts)) counts.resize(op.level + 1);
    if (!is_product(op)) ++counts[op.level];
  }
  return counts;
}

}  // namespace

void schedule(Program& program) {
  const List<WaitingProduct> products = products_of(program);
  const auto groups = join(products);
  std::vector<size_t> ends = level_the_rest(program);  // a counting sort
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), size_t{0});
  List<Instruction*>& order = program.order;
  order.reserve(program.instructions.size());
  order.resize(program.instructions.size() - products.size());
  for (Instruction& op : program.instructions) {
    if (!is_product(op)) order[ends[op.level]++] = &op;
  }

  program.steps.reserve(order.size() + groups.size());
  auto group = groups.begin();
  size_t next = 0;
  for (int32_t level = 0; level < std::ssize(ends); ++level) {
    for (; group != groups.end() && group->front().due == level; ++group) {
      size_t& first_step = program.weights[group->front().weight].first_step;
      first_step = std::min(first_step, program.steps.size());
      for (const WaitingProduct& product : *group) order.push_back(product.op);
      program.steps.emplace_back(std::span(order).last(group->size()));
    }
    for (; next < ends[level]; ++next) program.steps.emplace_back(&order[next], 1);
  }
}

}  // namespace spool::deferred
