#pragma once

#include "spool/autograd/recurrent_weights.hpp"
#include "spool/nn/normalization.hpp"

namespace spool::detail {
enum class CellType : uint8_t;
struct RecurrentInputs;
struct RecurrentOutputs;
}  // namespace spool::detail

/// @file
/// RNN, GRU and LSTM. A state is `[layers × directions, batch, size]` in the caller's order,
/// without the batch dim for a bare `[steps, features]` input. An undefined state means zeros.

namespace spool::nn {

struct LSTMState {
  Tensor h{};
  Tensor c{};

  /// The same values with no history, to carry into the next chunk of a long sequence.
  LSTMState detach() const;
  /// The state of these sequences, which may repeat.
  LSTMState select(const std::vector<int64_t>& indices) const;
};

namespace detail {
/// The last `width` features' worth of `h`, with the directions side by side.
Tensor top_layer(const Tensor& h, int64_t width);
}  // namespace detail

/// `auto [output, state] = rnn(input);`
template <Input X, class State>
struct RecurrentResult {
  /// The top layer at every step, as the kind of input that was given.
  X output;
  /// Each sequence's state after its own last step.
  State state;

  /// The top layer's final state, directions side by side: `[batch, directions × hidden]`.
  Tensor last_hidden() const {
    const int64_t width = data_of(output).size(-1);
    if constexpr (std::same_as<State, LSTMState>) {
      return detail::top_layer(state.h, width);
    } else {
      return detail::top_layer(state, width);
    }
  }
};

enum class Nonlinearity : uint8_t { Tanh, ReLU };

struct RNNOptions {
  int64_t num_layers = 1;
  Nonlinearity nonlinearity = Nonlinearity::Tanh;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  double recurrent_dropout = 0;
};

struct GRUOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  double recurrent_dropout = 0;
};

struct LSTMOptions {
  int64_t num_layers = 1;
  bool bias = true;
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
  /// On the outputs of every layer but the last, in training.
  double dropout = 0;
  bool bidirectional = false;
  /// Projects `h` down to this size, unless it is 0.
  int64_t proj_size = 0;
  /// On `h` where it is fed back, in training, with one mask for all the steps of a sequence.
  double recurrent_dropout = 0;
};

/// All that RNN, GRU and LSTM share, which is everything but the cell.
template <class State>
class Recurrent : public Module {
 public:
  template <Input X>
  RecurrentResult<X, State> operator()(const X& input, const State& state = {}) const {
    const Run result = run(input, state);
    return {like(input, result.output, {options_.batch_first}), result.state};
  }

  void visit(Visitor& v) override;
  int64_t input_size() const { return input_size_; }
  int64_t hidden_size() const { return hidden_size_; }
  int64_t num_layers() const { return options_.num_layers; }
  ~Recurrent() override;  // not inline, which would slow the compiling of every model

  /// `weights[layer][direction]`, which a state dict calls "weight_ih_l0", "bias_hh_l1_reverse" and
  /// so on.
  std::vector<std::vector<RecurrentWeights>> weights;

 protected:
  Recurrent(spool::detail::CellType cell, int64_t input_size, int64_t hidden_size,
            const LSTMOptions& options);

  struct Run {
    PackedSequence output;
    State state;
    /// The top layer's cell state at every step.
    Tensor cells;
  };
  Run run(const AnyInput& input, const State& state) const;
  bool batch_first() const { return options_.batch_first; }
  // Only a whole layer can be moved, since this part alone has no cell.
  Recurrent(Recurrent&&) noexcept = default;
  Recurrent& operator=(Recurrent&&) noexcept = default;

 private:
  virtual spool::detail::RecurrentOutputs run_layer(
      size_t layer, const spool::detail::RecurrentInputs& inputs) const;

  spool::detail::CellType cell_;
  int64_t input_size_;
  int64_t hidden_size_;
  LSTMOptions options_;
};

extern template class Recurrent<Tensor>;
extern template class Recurrent<LSTMState>;

class RNN : public Recurrent<Tensor> {
 public:
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
};

class GRU : public Recurrent<Tensor> {
 public:
  GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options = {});
};

/// `auto [output, state, cells] = lstm.with_cells(input);`
template <Input X>
struct CellsResult {
  X output;
  LSTMState state;
  /// The top layer's `c` after every step, directions side by side.
  X cells;
};

/// What LSTM and LayerNormLSTM share. To hold either one, use a pointer to this.
class LSTMBase : public Recurrent<LSTMState> {
 public:
  template <Input X>
  CellsResult<X> with_cells(const X& input, const LSTMState& state = {}) const {
    const Run result = run(input, state);
    return {like(input, result.output, {batch_first()}), result.state,
            like(input, result.output.with_data(result.cells), {batch_first()})};
  }

 protected:
  LSTMBase(int64_t input_size, int64_t hidden_size, const LSTMOptions& options);
  LSTMBase(LSTMBase&&) noexcept = default;
  LSTMBase& operator=(LSTMBase&&) noexcept = default;
};

class LSTM : public LSTMBase {
 public:
  LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options = {})
      : LSTMBase(input_size, hidden_size, options) {}
};

/// An LSTM that normalises both products before it adds the biases, and `c` on its way to `h` (Ba,
/// Kiros and Hinton, 2016). It is a compiled cell of simple ops, about half as fast as LSTM.
class LayerNormLSTM : public LSTMBase {
 public:
  LayerNormLSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options = {});
  void visit(Visitor& v) override;

  struct Norms {
    LayerNorm ih, hh, cell;
  };
  /// `norms[layer][direction]`, which a state dict calls "norm_ih_l0", "norm_cell_l1_reverse" and
  /// so on.
  std::vector<std::vector<Norms>> norms;

 private:
  spool::detail::RecurrentOutputs run_layer(
      size_t layer, const spool::detail::RecurrentInputs& inputs) const override;
};

}  // namespace spool::nn
