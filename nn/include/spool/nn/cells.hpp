#pragma once

#include "spool/nn/recurrent.hpp"

/// @file
/// One step of a recurrent layer, in simple ops that the tape shows one by one. The input is
/// `[batch, input_size]` or `[input_size]`, and an undefined state means zeros.

namespace spool::nn {

/// The parameters that all three cells have.
class Cell : public Module, public RecurrentWeights {
 public:
  void visit(Visitor& v) override;

 protected:
  Cell(spool::detail::CellType type, int64_t input_size, int64_t hidden_size, bool bias);
  std::vector<Tensor> step(const Tensor& x, std::vector<Tensor> state) const;

 private:
  spool::detail::CellType type_;
};

struct CellOptions {
  bool bias = true;
};

struct RNNCellOptions {
  bool bias = true;
  Nonlinearity nonlinearity = Nonlinearity::Tanh;
};

class RNNCell : public Cell {
 public:
  RNNCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options = {});
  Tensor operator()(const Tensor& x, const Tensor& h = {}) const { return step(x, {h})[0]; }
};

class GRUCell : public Cell {
 public:
  GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  Tensor operator()(const Tensor& x, const Tensor& h = {}) const { return step(x, {h})[0]; }
};

class LSTMCell : public Cell {
 public:
  LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  LSTMState operator()(const Tensor& x, const LSTMState& state = {}) const;
};

}  // namespace spool::nn
