#include "spool/nn/linear_recurrence.hpp"

#include "batch/inputs.hpp"
#include "fused/linear_recurrence.hpp"
#include "layers/parameters.hpp"
#include "spool/nn/pooling.hpp"

namespace spool::nn {

ScanResult<PackedSequence, Tensor> detail::linear_recurrence(const AnyInput& a, const AnyInput& b,
                                                             const Tensor& initial,
                                                             bool batch_first) {
  const PackedSequence factors = to_packed(a, {batch_first});
  const PackedSequence terms = to_packed(b, {batch_first});
  require_same_lengths("linear_recurrence", factors.lengths(), terms.lengths());
  const Dims shape = terms.data().shape();
  Tensor decay = factors.data();
  while (decay.dim() < std::ssize(shape)) decay = unsqueeze(decay, 1);
  require(decay.dim() == std::ssize(shape) &&
              std::ranges::equal(decay.shape(), shape,
                                 [](int64_t from, int64_t to) { return from == to || from == 1; }),
          "linear_recurrence: a's tokens of shape {} do not broadcast to b's of shape {}",
          factors.data().shape().from(1), shape.from(1));
  if (decay.shape() != shape) decay = expand(decay, shape);

  const bool single = is_single_sequence(b);
  const Dims rows = shape.with(0, terms.size());
  const Dims expected = rows.from(single ? 1 : 0);
  if (initial.defined()) {
    require(initial.shape() == expected, "linear_recurrence: expected a state of shape {}, got {}",
            expected, initial.shape());
  }
  const Tensor first = initial.defined() ? reshape(initial, rows) : zeros(rows, decay.dtype());
  const Packing& packing = Packing::of(terms);
  const PackedSequence h = terms.with_data(
      linear_recurrence_rows(decay, terms.data(), packing.sort(first), packing.batch_sizes));
  Tensor last = last_step(h);
  if (std::ranges::count(packing.lengths, 0) > 0)
    last = where(nn::beside(last, tensor(packing.lengths) > 0), last, first);
  return {h, single ? last[0] : last};
}

MinGRU::MinGRU(int64_t input_size, int64_t hidden_size, const MinGRUOptions& options)
    : linear_z(require_positive("MinGRU", "input_size", input_size),
               require_positive("MinGRU", "hidden_size", hidden_size), {options.bias}),
      linear_h(input_size, hidden_size, {options.bias}),
      batch_first_(options.batch_first) {}

void MinGRU::visit(Visitor& v) {
  v("linear_z", linear_z);
  v("linear_h", linear_h);
}

RecurrentResult<PackedSequence, Tensor> MinGRU::run(const AnyInput& input,
                                                    const Tensor& state) const try {
  const PackedSequence x = to_packed(input, {batch_first_});
  const Dims token = x.data().shape().from(1);
  require(token == Dims{linear_z.weight.size(1)},
          "MinGRU: expected each token to be {} features, got tokens of shape {}",
          linear_z.weight.size(1), token);
  const Dims rows{x.size(), linear_z.weight.size(0)};
  const Dims shape = is_single_sequence(input) ? rows : Dims{1}.followed_by(rows);
  if (state.defined()) {
    require(state.shape() == shape, "MinGRU: expected a state of shape {}, got {}", shape,
            state.shape());
  }
  const Tensor z = sigmoid(linear_z(x.data()));
  const auto [h, last] = linear_recurrence(x.with_data(1 - z), x.with_data(z * linear_h(x.data())),
                                           state.defined() ? reshape(state, rows) : state);
  return {h, reshape(last, shape)};
} catch (const Error& error) {
  rethrow_with_name(error);
}

}  // namespace spool::nn
