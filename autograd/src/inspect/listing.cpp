// A tape for people to read: as a program, as a graph, and as a list of its leaves.
#include <algorithm>
#include <unordered_map>

#include "inspect/attributes.hpp"
#include "inspect/bytes.hpp"
#include "spool/autograd/tape.hpp"
#include "tape/entry.hpp"

namespace spool {
namespace {

/// The inside of a DOT string, in which every character stands for itself.
std::string dot_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c == '&' ? "&amp;" : std::string(1, c);
  }
  return escaped;
}

bool is_freed(const Entry& entry) { return entry.visitors >= Entry::spent; }

}  // namespace

class Listing {
 public:
  explicit Listing(const Tape& tape) : tape_(tape) {
    for (size_t i = 0; i < tape.size(); ++i) {
      numbers_.emplace(&entry(i), i);
      for (const Input& input : entry(i).inputs) {
        const Entry* source = input.edge.entry.get();
        if (source != nullptr && source->is_leaf && numbers_.emplace(source, leaves_.size()).second)
          leaves_.push_back({source, i});
      }
    }
  }

  std::string program() const {
    std::string text;
    for (size_t i = 0; i < tape_.size(); ++i) {
      text += fmt::format("{}%{} = {}({}) ->", i == 0 ? "" : "\n", i, entry(i).name,
                          arguments_of(entry(i)));
      for (const Dims& shape : tape_[i].output_shapes()) text += fmt::format(" {}", shape);
      if (tape_[i].saved_bytes() > 0)
        text += fmt::format("   saves {}", format_bytes(tape_[i].saved_bytes()));
    }
    return tape_.empty() ? "(empty tape)" : text;
  }

  std::string graph() const {
    std::string text =
        "digraph tape {\n  node [fontname=Helvetica, shape=box, style=rounded];\n  edge "
        "[fontname=Helvetica, fontsize=10];\n";
    for (const Leaf& leaf : leaves_) {
      text += fmt::format("  {} [label=\"{}\", style=filled, fillcolor=lightblue];\n",
                          node_of(*leaf.entry), dot_text(leaf_name(*leaf.entry)));
    }
    for (size_t i = 0; i < tape_.size(); ++i) {
      const int64_t saved = tape_[i].saved_bytes();
      const std::string attributes = attributes_of(entry(i));
      text += fmt::format("  {} [label=\"\\%{} {}{}{}\"];\n", node_of(entry(i)), i,
                          dot_text(entry(i).name),
                          attributes.empty() ? "" : "\\n" + dot_text(attributes),
                          saved > 0 ? "\\nsaves " + format_bytes(saved) : "");
      for (const Input& input : entry(i).inputs) {
        if (input.edge.entry)
          text += fmt::format("  {} -> {} [label=\" {}\"];\n", node_of(*input.edge.entry),
                              node_of(entry(i)), input.shape);
      }
    }
    return text + "}\n";
  }

  std::vector<std::string> leaves_besides(const std::vector<Tensor>& known) const {
    for (size_t i = 0; i < tape_.size(); ++i) {
      require(!is_freed(entry(i)),
              "backward has freed this tape, so its leaves are gone; check before calling it");
    }
    std::vector<std::string> lines;
    for (const Leaf& leaf : leaves_) {
      if (std::any_of(known.begin(), known.end(),
                      [&](const Tensor& t) { return impl(t).history.entry.get() == leaf.entry; }))
        continue;
      lines.push_back(fmt::format("{}{}, read by %{} {}", leaf_name(*leaf.entry),
                                  leaf.entry->outputs[0].shape, leaf.first_reader,
                                  entry(leaf.first_reader).name));
    }
    return lines;
  }

 private:
  struct Leaf {
    const Entry* entry;
    size_t first_reader;
  };

  const Entry& entry(size_t index) const { return *tape_[index].entry_; }

  std::string node_of(const Entry& source) const {
    return fmt::format("{}{}", source.is_leaf ? "leaf" : "op", numbers_.at(&source));
  }

  std::string leaf_name(const Entry& leaf) const {
    Attachments& attachments = *leaf.outputs[0].attachments;
    const std::scoped_lock lock(attachments.mutex);
    return attachments.name.empty() ? node_of(leaf) : attachments.name;
  }

  std::string name_of(const Edge& edge) const {
    if (!edge.entry) return "const";
    if (edge.entry->is_leaf) return leaf_name(*edge.entry);
    const size_t number = numbers_.at(edge.entry.get());
    return edge.entry->outputs.size() > 1 ? fmt::format("%{}.{}", number, edge.output)
                                          : fmt::format("%{}", number);
  }

  std::string arguments_of(const Entry& op) const {
    if (is_freed(op)) return "freed by backward";
    std::string text;
    const auto add = [&](const std::string& argument) {
      if (!argument.empty()) text += (text.empty() ? "" : ", ") + argument;
    };
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const Input& input = op.inputs[i];
      const std::string constant = constant_of(op, i);
      if (input.defined)
        add(constant.empty() ? name_of(input.edge) + to_string(input.shape) : constant);
    }
    add(attributes_of(op));
    return text;
  }

  const Tape& tape_;
  /// Ops and leaves are numbered apart.
  std::unordered_map<const Entry*, size_t> numbers_;
  std::vector<Leaf> leaves_;
};

std::string to_string(const Tape& tape) { return Listing(tape).program(); }

std::string Tape::to_dot() const { return Listing(*this).graph(); }

std::vector<std::string> Tape::leaves_besides(const std::vector<Tensor>& known) const {
  return Listing(*this).leaves_besides(known);
}

}  // namespace spool
