#include "kernels/sequence/cells.hpp"

#include "kernels/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sequence/cells.cpp"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/formulas-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

/// One vector of units in one row, seen in each block of a `[rows, blocks × hidden]` matrix.
template <class T>
struct Units {
  Slot<T> slot;
  int64_t row;
  int64_t hidden;

  HWY_INLINE Vec<T> get(Rows<const T> matrix, int64_t block = 0) const {
    return slot.load(matrix[row] + block * hidden);
  }
  HWY_INLINE void set(Rows<T> matrix, int64_t block, Vec<T> v) const {
    slot.store(matrix[row] + block * hidden, v);
  }

  HWY_INLINE Vec<T> from_input(const CellStep<T>& step, int64_t gate) const {
    return get(step.gates, gate) + get({step.input_bias, 0}, gate);
  }
  HWY_INLINE Vec<T> from_state(const CellStep<T>& step, int64_t gate) const {
    return get(step.state_product, gate) + get({step.state_bias, 0}, gate);
  }
  HWY_INLINE Vec<T> from_both(const CellStep<T>& step, int64_t gate) const {
    return from_input(step, gate) + from_state(step, gate);
  }
};

template <class T, bool Relu>
HWY_INLINE void rnn_forward(const CellStep<T>& step, Units<T> u) {
  const Vec<T> h = Relu ? math::relu(u.from_both(step, 0)) : math::tanh(u.from_both(step, 0));
  u.set(step.gates, 0, h);
  u.set(step.h, 0, h);
}

template <class T, bool Relu>
HWY_INLINE void rnn_backward(const CellGradientStep<T>& step, Units<T> u) {
  const Vec<T> dh = u.get(step.dh);
  const Vec<T> h = u.get(step.gates);
  u.set(step.d_input_product, 0,
        Relu ? formulas::share_of_relu(dh, h) : formulas::share_of_tanh(dh, h));
  u.set(step.dh, 0, splat<T>(0));
}

template <class T>
HWY_INLINE void gru_forward(const CellStep<T>& step, Units<T> u) {
  const Vec<T> reset = math::sigmoid(u.from_both(step, 0));
  const Vec<T> update = math::sigmoid(u.from_both(step, 1));
  const Vec<T> recalled = u.from_state(step, 2);
  const Vec<T> fresh = math::tanh(hn::MulAdd(reset, recalled, u.from_input(step, 2)));
  u.set(step.gates, 0, reset);
  u.set(step.gates, 1, update);
  u.set(step.gates, 2, fresh);
  u.set(step.gates, 3, recalled);
  u.set(step.h, 0, hn::MulAdd(update, u.get(step.h) - fresh, fresh));
}

template <class T>
HWY_INLINE void gru_backward(const CellGradientStep<T>& step, Units<T> u) {
  const Vec<T> reset = u.get(step.gates, 0);
  const Vec<T> update = u.get(step.gates, 1);
  const Vec<T> fresh = u.get(step.gates, 2);
  const Vec<T> dh = u.get(step.dh);
  const Vec<T> d_fresh = formulas::share_of_tanh(hn::NegMulAdd(dh, update, dh), fresh);
  const Vec<T> d_reset = formulas::share_of_sigmoid(d_fresh * u.get(step.gates, 3), reset);
  const Vec<T> d_update = formulas::share_of_sigmoid(dh * (u.get(step.before) - fresh), update);
  u.set(step.d_input_product, 0, d_reset);
  u.set(step.d_input_product, 1, d_update);
  u.set(step.d_input_product, 2, d_fresh);
  u.set(step.d_state_product, 0, d_reset);
  u.set(step.d_state_product, 1, d_update);
  u.set(step.d_state_product, 2, d_fresh * reset);
  u.set(step.dh, 0, dh * update);
}

template <class T>
HWY_INLINE void lstm_gates(const CellStep<T>& step, Units<T> u) {
  const Vec<T> input = math::sigmoid(u.from_both(step, 0));
  const Vec<T> forget = math::sigmoid(u.from_both(step, 1));
  const Vec<T> candidate = math::tanh(u.from_both(step, 2));
  const Vec<T> output = math::sigmoid(u.from_both(step, 3));
  const Vec<T> c = hn::MulAdd(forget, u.get(step.c), input * candidate);
  u.set(step.gates, 0, input);
  u.set(step.gates, 1, forget);
  u.set(step.gates, 2, candidate);
  u.set(step.gates, 3, output);
  u.set(step.c, 0, c);
}

/// A pass of its own, or each vector would wait for two activations in a row.
template <class T>
HWY_INLINE void lstm_output(const CellStep<T>& step, Units<T> u) {
  u.set(step.h, 0, u.get(step.gates, 3) * math::tanh(u.get(step.c)));
}

template <class T>
HWY_INLINE void lstm_backward(const CellGradientStep<T>& step, Units<T> u) {
  const Vec<T> input = u.get(step.gates, 0);
  const Vec<T> forget = u.get(step.gates, 1);
  const Vec<T> candidate = u.get(step.gates, 2);
  const Vec<T> output = u.get(step.gates, 3);
  const Vec<T> squashed = math::tanh(u.get(step.after));
  const Vec<T> dh = u.get(step.dh);
  const Vec<T> dc = u.get(step.dc) + formulas::share_of_tanh(dh * output, squashed);
  u.set(step.d_input_product, 0, formulas::share_of_sigmoid(dc * candidate, input));
  u.set(step.d_input_product, 1, formulas::share_of_sigmoid(dc * u.get(step.before), forget));
  u.set(step.d_input_product, 2, formulas::share_of_tanh(dc * input, candidate));
  u.set(step.d_input_product, 3, formulas::share_of_sigmoid(dh * squashed, output));
  u.set(step.dc, 0, dc * forget);
  u.set(step.dh, 0, splat<T>(0));
}

/// The step is a copy, so that the compiler knows no store changes it.
template <class T, auto Cell, class Step>
void for_all_units(const Step step) {
  for (int64_t row = 0; row < step.rows; ++row) {
    for (const auto s : Slots<T>{step.hidden}) Cell(step, Units<T>{s, row, step.hidden});
  }
}

template <class T>
void cell_forward(CellType cell, const CellStep<T>& step) {
  switch (cell) {
    case CellType::Tanh: return for_all_units<T, rnn_forward<T, false>>(step);
    case CellType::ReLU: return for_all_units<T, rnn_forward<T, true>>(step);
    case CellType::GRU: return for_all_units<T, gru_forward<T>>(step);
    case CellType::LSTM:
      for_all_units<T, lstm_gates<T>>(step);
      return for_all_units<T, lstm_output<T>>(step);
  }
}

template <class T>
void cell_backward(CellType cell, const CellGradientStep<T>& step) {
  switch (cell) {
    case CellType::Tanh: return for_all_units<T, rnn_backward<T, false>>(step);
    case CellType::ReLU: return for_all_units<T, rnn_backward<T, true>>(step);
    case CellType::GRU: return for_all_units<T, gru_backward<T>>(step);
    case CellType::LSTM: return for_all_units<T, lstm_backward<T>>(step);
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

template <class T>
void cell_forward(CellType cell, const CellStep<T>& step) {
  SPOOL_BUILD_OF(cell_forward<T>)(cell, step);
}

template <class T>
void cell_backward(CellType cell, const CellGradientStep<T>& step) {
  SPOOL_BUILD_OF(cell_backward<T>)(cell, step);
}

template void cell_forward(CellType, const CellStep<float>&);
template void cell_forward(CellType, const CellStep<double>&);
template void cell_backward(CellType, const CellGradientStep<float>&);
template void cell_backward(CellType, const CellGradientStep<double>&);

}  // namespace spool::kernels
#endif
