#include "kernels/sequence/recurrent.hpp"

#include <algorithm>
#include <numeric>

#include "fused/recurrent.hpp"
#include "kernels/sequence/cells.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

/// Calls `f` on each of a layer's tensors, in the order that its entry holds them.
template <class Layer, class F>
void for_each_tensor(Layer& in, const F& f) {
  for (auto* tensor : {&in.x, &in.h0, &in.c0, &in.state_mask}) f(*tensor);
  for (auto& w : in.directions) {
    for (auto* tensor : {&w.weight_ih, &w.weight_hh, &w.bias_ih, &w.bias_hh, &w.weight_hr})
      f(*tensor);
  }
}

std::vector<Tensor> tensors_of(const RecurrentInputs& in) {
  std::vector<Tensor> tensors;
  for_each_tensor(in, [&](const Tensor& tensor) { tensors.push_back(tensor); });
  return tensors;
}

/// The same layer with `make(i)` in place of its tensor number `i`.
RecurrentInputs with_tensors(RecurrentInputs in, const std::function<Tensor(size_t)>& make) {
  size_t i = 0;
  for_each_tensor(in, [&](Tensor& tensor) { tensor = make(i++); });
  return in;
}

/// The entry's outputs, and what it saves after its inputs.
enum RecurrentOutput : size_t { output_y, output_h, output_c, output_c_steps };
enum RecurrentKept : size_t { kept_y, kept_c_steps, kept_gates, kept_unprojected };

/// Only an LSTM has the last two.
std::vector<Tensor> listed(const RecurrentOutputs& outputs) {
  if (!outputs.c.defined()) return {outputs.y, outputs.h};
  return {outputs.y, outputs.h, outputs.c, outputs.c_steps};
}

/// Both directions' weights for a kernel. With one direction, the second repeats it.
template <class Pointer, class Convert>
std::array<kernels::LayerWeights<Pointer>, 2> weights_of(const RecurrentInputs& in,
                                                         const Convert& as) {
  const auto of = [&](const RecurrentWeights& w) -> kernels::LayerWeights<Pointer> {
    return {as(w.weight_ih), as(w.weight_hh), as(w.bias_ih), as(w.bias_hh), as(w.weight_hr)};
  };
  return {of(in.directions.front()), of(in.directions.back())};
}

kernels::Weight as_weight(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  Storage& storage = *impl(tensor).storage;
  return {in(tensor), &storage.panel_cache(), storage.version};
}

kernels::RecurrentLayer layer_of(const RecurrentInputs& t) {
  const Tensor& weight_hh = t.directions[0].weight_hh;
  return {.cell = t.cell,
          .batch_sizes = t.batch_sizes,
          .tokens = t.x.size(0),
          .batch = t.batch,
          .features = t.x.size(1),
          .hidden = weight_hh.size(0) / gate_count(t.cell),
          .output = weight_hh.size(1),
          .directions = std::ssize(t.directions),
          .x = in(t.x),
          .weights = weights_of<kernels::Weight>(t, as_weight),
          .h0 = in(t.h0),
          .c0 = in(t.c0),
          .state_mask = in(t.state_mask)};
}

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

/// `blank` is the layer without its tensors.
Gradients differentiate(const RecurrentInputs& blank, const Backward& b) {
  const RecurrentInputs inputs = with_tensors(blank, [&](size_t i) { return b.saved(i); });
  const DType dtype = inputs.x.dtype();
  const RecurrentInputs d = with_tensors(
      blank, [&](size_t i) { return b.needs(i) ? empty(b.shape(i), dtype) : Tensor{}; });
  if (is_grad_enabled() || d.state_mask.defined()) {
    return b.through([&](const std::vector<Tensor>& /*the inputs*/) {
      const RecurrentOutputs twin = composed::recurrent_layer(inputs);
      return listed(twin);
    });
  }
  const auto kept = [&](RecurrentKept which) { return b.saved(b.inputs() + which); };
  const auto incoming = [&](RecurrentOutput which) {
    return which < b.gradients().size() && b.has_grad(which) ? b.grad(which).contiguous()
                                                             : Tensor{};
  };
  const Tensor spent_gates = b.retains_graph() ? Tensor{} : kept(kept_gates);
  if (spent_gates.defined())
    ++impl(spent_gates).storage->version;  // in case this pass throws, and is retried
  kernels::recurrent_backward(
      dtype, layer_of(inputs), {in(kept(kept_y)), {}, {}, in(kept(kept_c_steps))},
      {in(kept(kept_gates)), in(kept(kept_unprojected))},
      {in(incoming(output_y)), in(incoming(output_h)), in(incoming(output_c)),
       in(incoming(output_c_steps))},
      {out(d.x), weights_of<kernels::Out>(d, out), out(d.h0), out(d.c0), out(spent_gates)});
  const std::vector<Tensor> gradients = tensors_of(d);
  return {gradients.begin(), gradients.end()};
}

/// Calls on one sequence each, as one call on their packed batch.
struct PackedRecurrent {
  const char* name;
  CellType cell;
  size_t directions;
  bool operator==(const PackedRecurrent&) const = default;

  std::vector<Tensor> compose(Inputs x) const {
    const std::vector<int64_t> lengths = x[x.size() - 1][0].to_vector<int64_t>();
    const int64_t batch = std::ssize(lengths), sides = static_cast<int64_t>(directions);
    std::vector<int64_t> sorted(batch), unsorted(batch), starts(batch), sizes, packed,
        unpacked(x[0].size(0));
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, {}, [&](int64_t i) { return std::pair(-lengths[i], i); });
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), int64_t{0});
    for (int64_t place = 0; place < batch; ++place) unsorted[sorted[place]] = place;
    for (int64_t step = 0; step < lengths[sorted[0]]; ++step) {
      for (int64_t& size = sizes.emplace_back(0); size < batch && lengths[sorted[size]] > step;
           ++size) {
        unpacked[starts[sorted[size]] + step] = std::ssize(packed);
        packed.push_back(starts[sorted[size]] + step);
      }
    }

    RecurrentInputs inputs =
        with_tensors({cell, {}, sizes, batch, std::vector<RecurrentWeights>(directions)},
                     [&](size_t i) { return x[i]; });
    inputs.x = index_select(inputs.x, 0, tensor(packed));
    for (Tensor* state : {&inputs.h0, &inputs.c0, &inputs.state_mask}) {
      if (state->defined())
        *state =
            index_select(transpose(reshape(*state, {batch, sides, -1}), 0, 1), 1, tensor(sorted));
    }
    std::vector<Tensor> outputs = listed(recurrent_layer(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = i == output_h || i == output_c
                       ? index_select(transpose(outputs[i], 0, 1), 0, tensor(unsorted))
                       : index_select(outputs[i], 0, tensor(unpacked));
    }
    return outputs;
  }
};

/// Its inputs are `tensors_of` a layer, and are contiguous.
struct RecurrentLayer {
  const char* name;
  /// The layer without its tensors.
  std::shared_ptr<const RecurrentInputs> blank;

  std::vector<Layout> shape(Inputs x) const {
    const Tensor& weight_hh = x[5];
    const int64_t tokens = x[0].size(0), directions = std::ssize(blank->directions);
    const int64_t output = weight_hh.size(1), hidden = weight_hh.size(0) / gate_count(blank->cell);
    const DType dtype = x[0].dtype();
    std::vector<Layout> results{{{tokens, directions * output}, dtype},
                                {{directions, blank->batch, output}, dtype}};
    if (blank->cell == CellType::LSTM)
      results.insert(results.end(), {{{directions, blank->batch, hidden}, dtype},
                                     {{tokens, directions * hidden}, dtype}});
    return results;
  }

  std::vector<Tensor> compute(Forward& f) const {
    const RecurrentInputs inputs = with_tensors(*blank, [&](size_t i) { return f[i]; });
    const kernels::RecurrentLayer layer = layer_of(inputs);
    const DType dtype = inputs.x.dtype();
    const bool lstm = inputs.cell == CellType::LSTM;
    const RecurrentOutputs to{f.empty(output_y), f.empty(output_h),
                              lstm ? f.empty(output_c) : Tensor{},
                              lstm ? f.empty(output_c_steps) : Tensor{}};
    const Tensor gates = empty(
        {layer.directions, layer.tokens, kernels::kept_blocks(layer.cell) * layer.hidden}, dtype);
    const Tensor unprojected = layer.weights[0].projection.given()
                                   ? empty({layer.directions, layer.tokens, layer.hidden}, dtype)
                                   : Tensor{};
    kernels::recurrent_forward(dtype, layer, {out(to.y), out(to.h), out(to.c), out(to.c_steps)},
                               {out(gates), out(unprojected)});
    for (const Tensor& input : f.inputs()) f.save(input);
    for (const Tensor& kept : {to.y, to.c_steps, gates, unprojected}) f.save(kept);
    return listed(to);
  }

  Gradients derivative(const Backward& b) const { return differentiate(*blank, b); }

  std::optional<Joining> batching(Inputs x) const {
    if (blank->batch != 1) return std::nullopt;
    Joining joining{.way = Joining::Way::Segments,
                    .op = PackedRecurrent{name, blank->cell, blank->directions.size()}};
    for (size_t weight = 4; weight < x.size(); ++weight) joining.shared.add(weight);
    return joining;
  }

  void settings(autograd::Settings& list) const {
    list.add("batch_sizes", blank->batch_sizes);
    if (blank->cell == CellType::ReLU) list.add_word("nonlinearity", "relu");
  }
};

}  // namespace

RecurrentOutputs recurrent_layer(const RecurrentInputs& given) {
  const char* const name = name_of(given.cell).text;
  check(name, given);
  std::vector<Tensor> inputs = tensors_of(given);
  for (Tensor& input : inputs) input = dense(input);
  require_one_float_dtype(name, inputs);
  const auto blank =
      std::make_shared<RecurrentInputs>(with_tensors(given, [](size_t) { return Tensor{}; }));
  std::vector<Tensor> results = apply_all(RecurrentLayer{name, blank}, inputs);
  results.resize(4);
  return {results[output_y], results[output_h], results[output_c], results[output_c_steps]};
}

}  // namespace spool
