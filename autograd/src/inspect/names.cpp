#include "inspect/names.hpp"

#include "inspect/attributes.hpp"
#include "leaves/attachments.hpp"

namespace spool {

Names::Names(const std::vector<const Entry*>& ops, std::string prefix, const Names* outer)
    : prefix_(std::move(prefix)), outer_(outer) {
  for (size_t i = 0; i < ops.size(); ++i) {
    numbers_.emplace(ops[i], i);
    for (const Input& input : ops[i]->inputs) {
      const Entry* source = input.edge.entry.get();
      if (outer == nullptr && source != nullptr && source->is_leaf &&
          numbers_.emplace(source, leaves_.size()).second)
        leaves_.push_back({source, i});
    }
  }
}

std::string Names::of(const Entry& entry) const {
  if (entry.is_leaf) {
    Attachments& attachments = *entry.outputs[0].attachments;
    const std::scoped_lock lock(attachments.mutex);
    if (!attachments.name.empty()) return detail::printable(attachments.name);
  }
  // A twin may make a leaf of its own, which no tape has numbered.
  if (!numbers_.contains(&entry)) return outer_ != nullptr ? outer_->of(entry) : "leaf";
  return fmt::format("{}{}", entry.is_leaf ? "leaf" : prefix_, number(entry));
}

std::string Names::of(const Edge& edge) const {
  if (!edge.entry) return "const";
  const std::string name = of(*edge.entry);
  return edge.entry->outputs.size() > 1 ? fmt::format("{}.{}", name, edge.output) : name;
}

std::string Names::arguments(const Entry& op, bool with_shapes) const {
  if (is_freed(op)) return "freed by backward";
  std::string text;
  const auto add = [&](const std::string& argument) {
    if (!argument.empty()) text += (text.empty() ? "" : ", ") + argument;
  };
  for (const Input& input : op.inputs) {
    const std::string constant = constant_of(input);
    const std::string shape = with_shapes ? to_string(input.shape) : "";
    if (input.defined) add(constant.empty() ? of(input.edge) + shape : constant);
  }
  add(attributes_of(op));
  return text;
}

}  // namespace spool
