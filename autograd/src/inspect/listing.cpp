// A tape for people to read: as a program, as a graph, and as a list of its leaves.
#include <algorithm>

#include "inspect/attributes.hpp"
#include "inspect/bytes.hpp"
#include "inspect/names.hpp"
#include "spool/autograd/tape.hpp"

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

}  // namespace

class Listing {
 public:
  explicit Listing(const Tape& tape) : tape_(tape), names_(ops_of(tape)) {}

  std::string program() const {
    std::string text;
    for (size_t i = 0; i < tape_.size(); ++i) {
      text += fmt::format("{}{} = {}({}) ->", i == 0 ? "" : "\n", names_.of(entry(i)),
                          entry(i).name, names_.arguments(entry(i)));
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
    for (const Names::Leaf& leaf : names_.leaves()) {
      text += fmt::format("  {} [label=\"{}\", style=filled, fillcolor=lightblue];\n",
                          node_of(*leaf.entry), dot_text(names_.of(*leaf.entry)));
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
    for (const Names::Leaf& leaf : names_.leaves()) {
      if (std::any_of(known.begin(), known.end(),
                      [&](const Tensor& t) { return impl(t).history.entry.get() == leaf.entry; }))
        continue;
      lines.push_back(fmt::format("{}{}, read by %{} {}", names_.of(*leaf.entry),
                                  leaf.entry->outputs[0].shape, leaf.first_reader,
                                  entry(leaf.first_reader).name));
    }
    return lines;
  }

 private:
  static std::vector<const Entry*> ops_of(const Tape& tape) {
    std::vector<const Entry*> ops;
    for (const TapeEntry& op : tape) ops.push_back(op.entry_.get());
    return ops;
  }

  const Entry& entry(size_t index) const { return *tape_[index].entry_; }

  std::string node_of(const Entry& source) const {
    return fmt::format("{}{}", source.is_leaf ? "leaf" : "op", names_.number(source));
  }

  const Tape& tape_;
  const Names names_;
};

std::string to_string(const Tape& tape) { return Listing(tape).program(); }

std::string Tape::to_dot() const { return Listing(*this).graph(); }

std::vector<std::string> Tape::leaves_besides(const std::vector<Tensor>& known) const {
  return Listing(*this).leaves_besides(known);
}

}  // namespace spool
