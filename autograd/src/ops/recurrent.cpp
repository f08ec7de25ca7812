#include "kernels/recurrent.hpp"

#include <algorithm>
#include <numeric>

#include "fused/recurrent.hpp"
#include "kernels/cells.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

// The primitive's inputs are x, h0, c0 and the mask, and then five weights for each direction.
constexpr size_t first_weight = 4;
constexpr size_t weights_per_direction = 5;

std::vector<Tensor> flat_inputs(const RecurrentInputs& in) {
  std::vector<Tensor> flat{in.x, in.h0, in.c0, in.state_mask};
  for (const RecurrentWeights& w : in.directions) {
    flat.insert(flat.end(), {w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, w.weight_hr});
  }
  for (Tensor& tensor : flat) tensor = dense(tensor);
  return flat;
}

/// The weights in a flat list, each passed through `convert`, for each direction.
template <class Weights, class Convert>
std::vector<Weights> weights_in(const std::vector<Tensor>& t, const Convert& convert) {
  std::vector<Weights> directions;
  for (size_t i = first_weight; i < t.size(); i += weights_per_direction) {
    directions.push_back({convert(t[i]), convert(t[i + 1]), convert(t[i + 2]), convert(t[i + 3]),
                          convert(t[i + 4])});
  }
  return directions;
}

kernels::Weight as_weight(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  Storage& storage = *impl(tensor).storage;
  return {in(tensor), &storage.panel_cache(), storage.version};
}

/// What the derivative needs besides tensors.
struct Layout {
  CellType cell;
  std::vector<int64_t> batch_sizes;
  int64_t batch;

  RecurrentInputs inputs(const std::vector<Tensor>& t) const {
    return {cell, t[0], batch_sizes, batch, weights_in<RecurrentWeights>(t, std::identity()),
            t[1], t[2], t[3]};
  }

  kernels::RecurrentLayer layer(const std::vector<Tensor>& t) const {
    const auto weights = weights_in<kernels::LayerWeights<kernels::Weight>>(t, as_weight);
    const Tensor& weight_hh = t[first_weight + 1];
    return {.cell = cell,
            .batch_sizes = batch_sizes,
            .tokens = t[0].size(0),
            .batch = batch,
            .features = t[0].size(1),
            .hidden = weight_hh.size(0) / gate_count(cell),
            .output = weight_hh.size(1),
            .directions = std::ssize(weights),
            .x = in(t[0]),
            .weights = {weights.front(), weights.back()},
            .h0 = in(t[1]),
            .c0 = in(t[2]),
            .state_mask = in(t[3])};
  }
};

OpName name_of(CellType cell) {
  if (cell == CellType::LSTM) return "lstm";
  return cell == CellType::GRU ? OpName("gru") : OpName("rnn");
}

void check(const char* op, const RecurrentInputs& in) {
  const auto directions = std::ssize(in.directions);
  require(directions == 1 || directions == 2, "{}: expected weights for 1 or 2 directions, got {}",
          op, directions);
  require(in.x.dim() == 2, "{}: expected [tokens, features], got shape {}", op, in.x.shape());
  const std::vector<int64_t>& sizes = in.batch_sizes;
  require(std::is_sorted(sizes.rbegin(), sizes.rend()) &&
              (sizes.empty() || (sizes.back() > 0 && sizes[0] <= in.batch)) &&
              std::reduce(sizes.begin(), sizes.end()) == in.x.size(0),
          "{}: the batch sizes must fall from at most {} to at least 1, and add up to {} tokens",
          op, in.batch, in.x.size(0));

  const bool lstm = in.cell == CellType::LSTM;
  const bool projects = in.directions[0].weight_hr.defined();
  const int64_t hidden = in.directions[0].weight_hh.size(0) / gate_count(in.cell);
  const int64_t output = projects ? in.directions[0].weight_hr.size(0) : hidden;
  const int64_t gates = gate_count(in.cell) * hidden;
  require(hidden > 0 && output > 0, "{}: the state must have at least one feature", op);
  require(lstm || (!projects && !in.c0.defined()),
          "{}: only an LSTM has a projection or a cell state", op);
  for (const RecurrentWeights& w : in.directions) {
    require(w.weight_ih.defined() && w.weight_hh.defined() && w.weight_hr.defined() == projects,
            "{}: a weight is undefined", op);
    require_shape(op, "weight_ih", w.weight_ih, {gates, in.x.size(1)});
    require_shape(op, "weight_hh", w.weight_hh, {gates, output});
    require_shape(op, "bias_ih", w.bias_ih, {gates});
    require_shape(op, "bias_hh", w.bias_hh, {gates});
    require_shape(op, "weight_hr", w.weight_hr, {output, hidden});
  }
  require_shape(op, "h0", in.h0, {directions, in.batch, output});
  require_shape(op, "c0", in.c0, {directions, in.batch, hidden});
  require_shape(op, "a state mask", in.state_mask, {directions, in.batch, output});
}

Gradients differentiate(const Layout& layout, const Backward& b) {
  if (is_grad_enabled() || b.needs(3)) {
    return b.through([&](const std::vector<Tensor>& t) {
      const RecurrentOutputs twin = composed::recurrent_layer(layout.inputs(t));
      return std::vector{twin.y, twin.h, twin.c, twin.cells};
    });
  }
  const DType dtype = b.saved(0).dtype();
  std::vector<Tensor> inputs;
  std::vector<Tensor> d;
  for (size_t i = 0; i < b.inputs(); ++i) {
    inputs.push_back(b.saved(i));
    d.push_back(b.needs(i) ? empty(b.shape(i), dtype) : Tensor{});
  }
  const auto kept = [&](size_t i) { return in(b.saved(b.inputs() + i)); };
  const auto incoming = [&](size_t i) { return b.has_grad(i) ? b.grad(i).contiguous() : Tensor{}; };
  const auto d_weights = weights_in<kernels::LayerWeights<kernels::Out>>(d, out);
  const Tensor spent_gates = b.retains_graph() ? Tensor{} : b.saved(b.inputs() + 2);
  if (spent_gates.defined())
    ++impl(spent_gates).storage->version;  // in case this pass throws, and is retried
  kernels::recurrent_backward(
      dtype, layout.layer(inputs), {kept(0), {}, {}, kept(1)}, {kept(2), kept(3)},
      {in(incoming(0)), in(incoming(1)), in(incoming(2)), in(incoming(3))},
      {out(d[0]), {d_weights.front(), d_weights.back()}, out(d[1]), out(d[2]), out(spent_gates)});
  return {d.begin(), d.end()};
}

}  // namespace

RecurrentOutputs recurrent_layer(const RecurrentInputs& inputs) {
  const OpName name = name_of(inputs.cell);
  check(name.text, inputs);
  const std::vector<Tensor> flat = flat_inputs(inputs);
  require_one_float_dtype(name.text, flat);
  const Layout layout{inputs.cell, inputs.batch_sizes, inputs.batch};
  const kernels::RecurrentLayer layer = layout.layer(flat);

  Primitive op(name, flat);
  const DType dtype = inputs.x.dtype();
  const auto make = [&](bool wanted, const Dims& shape) {
    return wanted ? empty(shape, dtype) : Tensor{};
  };
  const bool lstm = inputs.cell == CellType::LSTM;
  const Tensor y = empty({layer.tokens, layer.directions * layer.output}, dtype);
  const Tensor h = empty({layer.directions, layer.batch, layer.output}, dtype);
  const Tensor c = make(lstm, {layer.directions, layer.batch, layer.hidden});
  const Tensor cells = make(lstm, {layer.tokens, layer.directions * layer.hidden});
  const Tensor gates = empty(
      {layer.directions, layer.tokens, kernels::kept_blocks(layer.cell) * layer.hidden}, dtype);
  const Tensor unprojected =
      make(layer.weights[0].projection.given(), {layer.directions, layer.tokens, layer.hidden});
  kernels::recurrent_forward(dtype, layer, {out(y), out(h), out(c), out(cells)},
                             {out(gates), out(unprojected)});

  for (const Tensor& input : flat) op.save(input);
  for (const Tensor& kept : {y, cells, gates, unprojected}) op.save(kept);
  const std::vector<Tensor> results = op.record_all(
      {y, h, c, cells}, [layout](const Backward& b) { return differentiate(layout, b); });
  return {results[0], results[1], results[2], results[3]};
}

}  // namespace spool
