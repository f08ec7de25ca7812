#include <optional>

#include "kernels/along/reduce.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/panels.hpp"
#include "kernels/product/product.hpp"
#include "kernels/sequence/cells.hpp"
#include "kernels/sequence/recurrent_steps.hpp"

namespace spool::kernels {
namespace {

template <class T>
class BackwardPass {
 public:
  BackwardPass(const Direction<T>& d, const RecurrentOutputs<In>& outputs,
               const RecurrentTrace<In>& trace, const RecurrentOutputs<In>& incoming,
               const RecurrentGradients& gradients)
      : d_(d),
        layer_(d.layer),
        incoming_(incoming),
        gradients_(gradients),
        y_(d.side_by_side(outputs.y, layer_.output)),
        c_steps_(d.side_by_side(outputs.c_steps, layer_.hidden)),
        gates_(d.per_token(trace.gates, kept_blocks(layer_.cell) * layer_.hidden)),
        unprojected_(d.per_token(trace.unprojected, layer_.hidden)),
        mask_(d.per_sequence(layer_.state_mask, layer_.output)),
        state_weights_({d.weights().state, layer_.output}, d.gate_width(), layer_.output, false),
        zeros_(layer_.hidden, 0) {
    if (unprojected_.given()) {
      projection_.emplace(Rows<const T>{d.weights().projection, layer_.hidden}, layer_.output,
                          layer_.hidden, false);
      d_projected_ = temporary(layer_.tokens, layer_.output);
    }
    dh_ = temporary(layer_.batch, layer_.output);
    dc_ = temporary(layer_.batch, layer_.hidden);
    fed_back_ = temporary(layer_.tokens, layer_.output);
    const bool gru = layer_.cell == CellType::GRU;  // it keeps four blocks, for three gradients
    d_input_product_ = gradients.spent_gates.given() && !gru
                           ? d.per_token(gradients.spent_gates, d.gate_width())
                           : temporary(layer_.tokens, d.gate_width());
    d_state_product_ = gru ? temporary(layer_.tokens, d.gate_width()) : d_input_product_;
  }

  void run(Out dx) const {
    copy_rows(d_.per_sequence(incoming_.h, layer_.output), dh_, layer_.batch, layer_.output);
    copy_rows(d_.per_sequence(incoming_.c, layer_.hidden), dc_, layer_.batch, layer_.hidden);
    for_each_group(layer_, d_.index, [&](int64_t first, const std::vector<Step>& steps) {
      std::for_each(steps.rbegin(), steps.rend(), [&](const Step& step) { retreat(first, step); });
    });
    if (gradients_.h0.given())
      copy_rows(dh_, d_.per_sequence(gradients_.h0, layer_.output), layer_.batch, layer_.output);
    if (gradients_.c0.given())
      copy_rows(dc_, d_.per_sequence(gradients_.c0, layer_.hidden), layer_.batch, layer_.hidden);
    if (dx.given()) {
      multiply(dtype, {layer_.tokens,
                       layer_.features,
                       d_.gate_width(),
                       {{d_input_product_.data}, d_.gate_width()},
                       {d_.weights().input, layer_.features},
                       dx,
                       layer_.features});
    }
    weight_gradients(gradients_.weights[d_.index]);
  }

 private:
  static constexpr DType dtype = dtype_of<T>();

  Rows<T> temporary(int64_t rows, int64_t width) {
    return {temporaries_.emplace_back(rows * width).data(), width};
  }

  static void add_rows(Rows<const T> from, Rows<T> to, int64_t count) {
    for (int64_t row = 0; from.given() && row < count; ++row) {
      binary(Function::add, dtype, {{to[row]}}, {{from[row]}}, {to[row]}, to.stride);
    }
  }

  /// Takes `dh_` and `dc_` from after a step to before it.
  void retreat(int64_t first, const Step& step) const {
    const Rows<T> dh = dh_.from(first);
    add_rows(d_.side_by_side(incoming_.y, layer_.output).from(step.token), dh, step.rows);
    add_rows(d_.side_by_side(incoming_.c_steps, layer_.hidden).from(step.token), dc_.from(first),
             step.rows);
    if (projection_) {
      const Scratch<T> d_unprojected(step.rows * layer_.hidden);
      copy_rows(dh, d_projected_.from(step.token), step.rows, layer_.output);
      projection_->multiply({dh, step.rows, {d_unprojected.data(), layer_.hidden}});
      copy_rows({}, dh, step.rows, layer_.output);
      through_cell(first, step, {d_unprojected.data(), layer_.hidden});
    } else {
      through_cell(first, step, dh);
    }
    through_state_product(first, step);
  }

  void through_cell(int64_t first, const Step& step, Rows<T> dh) const {
    const bool lstm = layer_.cell == CellType::LSTM;
    const auto run_rows = [&](int64_t begin, int64_t end, Rows<const T> before) {
      const int64_t token = step.token + begin;
      cell_backward<T>(layer_.cell, {end - begin, layer_.hidden, gates_.from(token), before,
                                     c_steps_.from(token), dh.from(begin), dc_.from(first + begin),
                                     d_input_product_.from(token), d_state_product_.from(token)});
    };
    const Rows<const T> initial = d_.per_sequence(lstm ? layer_.c0 : layer_.h0, layer_.hidden);
    run_rows(0, step.carried, (lstm ? c_steps_ : y_).from(step.previous_token));
    run_rows(step.carried, step.rows,
             initial.given() ? initial.from(first + step.carried) : Rows<const T>{zeros_.data()});
  }

  void through_state_product(int64_t first, const Step& step) const {
    const int64_t width = layer_.output;
    const Rows<T> fed_back = fed_back_.from(step.token);
    copy_rows(y_.from(step.previous_token), fed_back, step.carried, width);
    copy_rows(d_.per_sequence(layer_.h0, width).from(first + step.carried),
              fed_back.from(step.carried), step.rows - step.carried, width);

    const int64_t rows = gradients_.h0.given() ? step.rows : step.carried;
    const Rows<const T> d_product = d_state_product_.from(step.token);
    if (!mask_.given()) return state_weights_.multiply({d_product, rows, dh_.from(first), true});
    const Scratch<T> d_masked(rows * width);
    state_weights_.multiply({d_product, rows, {d_masked.data(), width}});
    binary(Function::mul, dtype, {{d_masked.data()}}, {{mask_[first]}}, {d_masked.data()},
           rows * width);
    add_rows({d_masked.data(), width}, dh_.from(first), rows);
    binary(Function::mul, dtype, {{fed_back.data}}, {{mask_[first]}}, {fed_back.data},
           step.rows * width);
  }

  /// Each is one product, or one sum, over every token.
  void weight_gradients(const LayerWeights<Out>& out) const {
    const auto weight = [&](Out result, Rows<const T> d_product, Rows<const T> operand,
                            int64_t first = 0) {
      if (!result.given()) return;
      multiply(dtype, {d_product.stride,
                       operand.stride,
                       layer_.tokens - first,
                       {{d_product[first]}, d_product.stride, true},
                       {{operand[first]}, operand.stride},
                       result,
                       operand.stride});
    };
    const auto bias = [&](Out result, Rows<const T> d_product) {
      if (result.given())
        sum(dtype, {1, layer_.tokens, d_product.stride}, {d_product.data}, result);
    };
    weight(out.input, d_input_product_, {layer_.x, layer_.features});
    // Going forwards, the tokens that met a zero state come first, and add nothing.
    const bool starts_at_zero = d_.index == 0 && !layer_.h0.given() && layer_.tokens > 0;
    weight(out.state, d_state_product_, fed_back_, starts_at_zero ? layer_.batch_sizes[0] : 0);
    weight(out.projection, d_projected_, unprojected_);
    bias(out.input_bias, d_input_product_);
    if (d_state_product_.data == d_input_product_.data && out.input_bias.given() &&
        out.state_bias.given()) {
      std::copy_n<const T*>(In(out.input_bias), d_.gate_width(), static_cast<T*>(out.state_bias));
    } else {
      bias(out.state_bias, d_state_product_);
    }
  }

  const Direction<T>& d_;
  const RecurrentLayer& layer_;
  const RecurrentOutputs<In>& incoming_;
  const RecurrentGradients& gradients_;
  Rows<const T> y_, c_steps_, gates_, unprojected_, mask_;
  Panels<T> state_weights_;
  std::optional<Panels<T>> projection_;
  Scratch<T> zeros_;
  std::vector<Scratch<T>> temporaries_;
  Rows<T> dh_, dc_;
  /// For each token, the state that went into its product.
  Rows<T> fed_back_;
  Rows<T> d_input_product_, d_state_product_, d_projected_;
};

}  // namespace

void recurrent_backward(DType dtype, const RecurrentLayer& layer,
                        const RecurrentOutputs<In>& outputs, const RecurrentTrace<In>& trace,
                        const RecurrentOutputs<In>& output_gradients,
                        const RecurrentGradients& gradients) {
  // The directions may run at once, so the second keeps its share of x's gradient apart.
  const bool two_shares = layer.directions == 2 && gradients.x.given();
  const int64_t count = layer.tokens * layer.features;
  const Block second_share = two_shares ? Block(count * element_size(dtype)) : Block();
  for_each_direction(layer, [&](int64_t direction) {
    const Out dx = direction == 0 ? gradients.x : Out{second_share.address()};
    if (dtype == DType::Float32) {
      BackwardPass<float>({layer, direction}, outputs, trace, output_gradients, gradients).run(dx);
    } else {
      BackwardPass<double>({layer, direction}, outputs, trace, output_gradients, gradients).run(dx);
    }
  });
  if (two_shares)
    binary(Function::add, dtype, {gradients.x}, {{second_share.address()}}, gradients.x, count);
}

}  // namespace spool::kernels
