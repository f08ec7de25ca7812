#pragma once

#include <spool/nn.hpp>

namespace trees {

using namespace spool;

/// A token, or two smaller trees.
struct Tree {
  int64_t token = 0;
  std::vector<Tree> children{};
};

/// A binary Tree-LSTM (Tai, Socher and Manning, 2015), written for one tree.
struct TreeLSTM : nn::Module {
  TreeLSTM(int64_t tokens, int64_t width, int64_t classes)
      : table(tokens, width),
        leaf(width, 3 * width),
        node(2 * width, 5 * width),
        head(width, classes) {}

  void visit(nn::Visitor& v) override {
    v("table", table);
    v("leaf", leaf);
    v("node", node);
    v("head", head);
  }

  nn::LSTMState encode(const Tree& tree) const {
    if (tree.children.empty()) {
      const auto gates = chunk(leaf(table.weight[tree.token]), 3);
      const Tensor c = sigmoid(gates[0]) * tanh(gates[1]);
      return {sigmoid(gates[2]) * tanh(c), c};
    }
    const nn::LSTMState left = encode(tree.children[0]);
    const nn::LSTMState right = encode(tree.children[1]);
    const auto gates = chunk(node(cat({left.h, right.h})), 5);
    const Tensor c = sigmoid(gates[0]) * tanh(gates[1]) + sigmoid(gates[2]) * left.c +
                     sigmoid(gates[3]) * right.c;
    return {sigmoid(gates[4]) * tanh(c), c};
  }

  /// The logits, `[classes]`.
  Tensor operator()(const Tree& tree) const { return head(encode(tree).h); }

  nn::Embedding table;
  nn::Linear leaf, node, head;
};

}  // namespace trees
