#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/panels.hpp"
#include "kernels/sequence/cells.hpp"
#include "kernels/sequence/recurrent_steps.hpp"
#include "runtime/threads.hpp"

namespace spool::kernels {
namespace {

template <class T>
class ForwardPass {
 public:
  ForwardPass(const Direction<T>& d, const RecurrentOutputs<Out>& outputs,
              const RecurrentTrace<Out>& trace)
      : d_(d),
        layer_(d.layer),
        y_(d.side_by_side(outputs.y, layer_.output)),
        c_steps_(d.side_by_side(outputs.c_steps, layer_.hidden)),
        h_(d.per_sequence(outputs.h, layer_.output)),
        c_(d.per_sequence(outputs.c, layer_.hidden)),
        mask_(d.per_sequence(layer_.state_mask, layer_.output)),
        gates_(d.per_token(trace.gates, kept_blocks(layer_.cell) * layer_.hidden)),
        unprojected_(d.per_token(trace.unprojected, layer_.hidden)),
        input_weights_(d.weights().input.template panels<T>(d.gate_width(), layer_.features)),
        state_weights_(d.weights().state.template panels<T>(d.gate_width(), layer_.output)),
        projection_(d.weights().projection.template panels<T>(layer_.output, layer_.hidden)),
        no_bias_(d.gate_width(), 0) {}

  void run() const {
    copy_rows(d_.per_sequence(layer_.h0, layer_.output), h_, layer_.batch, layer_.output);
    if (c_.given())
      copy_rows(d_.per_sequence(layer_.c0, layer_.hidden), c_, layer_.batch, layer_.hidden);
    // The input's share of the gates does not depend on the state: one product does every token.
    const Rows<const T> x{layer_.x, layer_.features};
    parallel_for(layer_.tokens, layer_.features * d_.gate_width() / 16,
                 [&](int64_t begin, int64_t end) {
                   input_weights_->multiply({x.from(begin), end - begin, gates_.from(begin)});
                 });
    for_each_group(layer_, d_.index, [&](int64_t first, const std::vector<Step>& steps) {
      const int64_t most_rows = std::max(steps.front().rows, steps.back().rows);
      const Scratch<T> product(most_rows * d_.gate_width());
      for (const Step& step : steps) advance(first, step, {product.data(), d_.gate_width()});
    });
  }

 private:
  void advance(int64_t first, const Step& step, Rows<T> product) const {
    const Rows<T> h = h_.from(first);
    multiply_state(first, step, product);
    const auto bias = [&](In given) -> const T* {
      return given.given() ? given : In{no_bias_.data()};
    };
    cell_forward<T>(layer_.cell, {step.rows, layer_.hidden, gates_.from(step.token), product,
                                  bias(d_.weights().input_bias), bias(d_.weights().state_bias),
                                  projection_ ? unprojected_.from(step.token) : h, c_.from(first)});
    if (projection_) projection_->multiply({unprojected_.from(step.token), step.rows, h});
    copy_rows(h, y_.from(step.token), step.rows, layer_.output);
    if (c_steps_.given())
      copy_rows(c_.from(first), c_steps_.from(step.token), step.rows, layer_.hidden);
  }

  void multiply_state(int64_t first, const Step& step, Rows<T> product) const {
    const int64_t rows =
        layer_.h0.given() ? step.rows : step.carried;  // a zero state needs no product
    copy_rows({}, product.from(rows), step.rows - rows, d_.gate_width());
    if (!mask_.given()) return state_weights_->multiply({h_.from(first), rows, product});
    const Scratch<T> masked(rows * layer_.output);
    binary(Function::mul, dtype_of<T>(), {{h_[first]}}, {{mask_[first]}}, {masked.data()},
           rows * layer_.output);
    state_weights_->multiply({{masked.data(), layer_.output}, rows, product});
  }

  const Direction<T>& d_;
  const RecurrentLayer& layer_;
  Rows<T> y_, c_steps_, h_, c_;
  Rows<const T> mask_;
  Rows<T> gates_, unprojected_;
  std::shared_ptr<const Panels<T>> input_weights_, state_weights_, projection_;
  Scratch<T> no_bias_;
};

}  // namespace

void recurrent_forward(DType dtype, const RecurrentLayer& layer,
                       const RecurrentOutputs<Out>& outputs, const RecurrentTrace<Out>& trace) {
  for_each_direction(layer, [&](int64_t direction) {
    if (dtype == DType::Float32)
      return ForwardPass<float>({layer, direction}, outputs, trace).run();
    ForwardPass<double>({layer, direction}, outputs, trace).run();
  });
}

}  // namespace spool::kernels
