#pragma once

#include <spool/nn.hpp>

#include "benchmarks.hpp"

// Comparisons with PyTorch that take a line on each side. peers/table.py is the other end.
namespace bench {

using namespace spool;

struct Line {
  /// One word, and the same in the peer's table.
  std::string name;
  std::function<Tensor()> run;
  /// The part of the result that both sides must agree on, if that is not all of it.
  std::function<Tensor()> comparable{};
  /// The peer gets these.
  TensorDict weights{};
  /// The operations of its products, forward and backward, if its share of the peak is to be shown.
  double flops = 0;
  /// Their gradients are dropped after each backward pass, as the peer's are.
  std::vector<Tensor> leaves{};
};

/// Whether the command line asks for the line of this name.
bool is_chosen(const Options& options, const std::string& name);

/// Prints a row for each line, against the script `peer`, which is handed `inputs`.
void compare_lines(const Options& options, const std::string& peer, const TensorDict& inputs,
                   const std::vector<Line>& lines);

}  // namespace bench
