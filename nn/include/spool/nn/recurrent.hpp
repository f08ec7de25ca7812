#pragma once

#include "spool/autograd/ops/recurrent.hpp"
#include "spool/nn/lift.hpp"

// RNN, GRU and LSTM. A state is `[layers × directions, batch, size]` in the caller's order, without
// the batch dim for a bare `[steps, features]` input. An undefined state means zeros.
namespace spool::nn {

struct LSTMState {
  Tensor h{};
  Tensor c{};

  /// The same values with no history, to carry into the next chunk of a long sequence.
  LSTMState detach() const;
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
    const auto width = [&] {
      if constexpr (Batch<X>)
        return output.data().size(-1);
      else
        return output.size(-1);
    }();
    if constexpr (std::same_as<State, LSTMState>)
      return detail::top_layer(state.h, width);
    else
      return detail::top_layer(state, width);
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
};

struct GRUOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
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
};

/// All that RNN, GRU and LSTM share, which is everything but the cell.
template <class State>
class Recurrent : public Module {
 public:
  template <Input X>
  RecurrentResult<X, State> operator()(const X& input, const State& state = {}) const {
    const Run result = run(input, state);
    return {like(input, result.output, options_.batch_first), result.state};
  }

  void visit(Visitor& v) override;

  /// `weights[layer][direction]`, which a state dict calls "weight_ih_l0", "bias_hh_l1_reverse" and
  /// so on.
  std::vector<std::vector<RecurrentWeights>> weights;

 protected:
  Recurrent(CellType cell, int64_t input_size, int64_t hidden_size, const LSTMOptions& options);

  struct Run {
    PackedSequence output;
    State state;
    /// The top layer's cell state at every step.
    Tensor cells;
  };
  Run run(const AnyInput& input, const State& state) const;
  bool batch_first() const { return options_.batch_first; }

 private:
  CellType cell_;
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

class LSTM : public Recurrent<LSTMState> {
 public:
  LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options = {});
};

}  // namespace spool::nn
