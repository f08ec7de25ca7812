#include "batching/signatures.hpp"

#include <algorithm>
#include <bit>

#include "ops/elementwise.hpp"
#include "tensor/modes.hpp"

namespace spool::batching {
namespace {

/// What the inputs of a shape rule await here.
struct NoElements final : Promise {
  void keep(const char* /*reader*/) override {
    fail("apply: an op's shape or batching rule read a tensor's elements; only its shape is known");
  }
} no_elements;

Hash hash_of(const Op& op) {
  struct Hasher final : autograd::Settings {
    void add(const char* /*name*/, Scalar value) override {
      hash << std::bit_cast<uint64_t>(value.to<double>());
    }
    void add_word(const char* /*name*/, const char* /*word*/) override {}
    Hash hash;
  } hasher;
  op->settings(hasher);
  return hasher.hash << reinterpret_cast<uintptr_t>(op->name());
}

}  // namespace

Id Signatures::form_of(const Dims& shape, const Dims& strides, DType dtype) {
  Hash hash;
  for (size_t dim = 0; dim < shape.size(); ++dim) hash << shape[dim] << strides[dim];
  const auto [id, is_new] = form_numbers_.find_or_add(hash << dtype, [&](Id other) {
    const Form& form = forms_[other];
    return form.shape == shape && form.strides == strides && form.dtype == dtype;
  });
  if (!is_new) return id;
  Form& form =
      forms_.emplace_back(Form{{shape, strides, dtype}, shape.empty() ? 1 : shape.back(), id});
  const Dims rows = shape.empty() ? shape : shape.with(shape.size() - 1, 1);
  form.rows = form_of(rows, rows, dtype);
  return id;
}

Id Signatures::find(const Op& op, bool is_recorded, std::span<const Id> input_forms) {
  Hash hash = hash_of(op) << is_recorded;
  for (const Id form : input_forms) hash << form;
  const auto [id, is_new] = signature_numbers_.find_or_add(hash, [&](Id other) {
    const Signature& known = signatures_[other];
    return known.results > 0 && known.is_recorded == is_recorded && known.op == op &&
           std::ranges::equal(input_forms, std::span(operands_).subspan(known.first, known.inputs));
  });
  if (!is_new) return id;
  // If the shape rule throws, this one is left with no results, and so is never found.
  signatures_.push_back({.op = op,
                         .is_recorded = is_recorded,
                         .first = static_cast<Id>(operands_.size()),
                         .inputs = static_cast<Id>(input_forms.size())});
  operands_.insert(operands_.end(), input_forms.begin(), input_forms.end());
  ask_rules(signatures_.back());
  return id;
}

void Signatures::ask_rules(Signature& signature) {
  std::vector<Tensor> inputs;
  for (const Id form : std::span(operands_).subspan(signature.first, signature.inputs))
    inputs.emplace_back(form == none ? nullptr
                                     : make_recycled<TensorImpl>(no_elements, -1, forms_[form]));
  const ModesScope as_in_compute({.grad_enabled = false});
  const Op& op = signature.op;
  const std::vector<Layout> results = op->shape(inputs);
  const std::optional<Joining> joining = op->batching(inputs);
  for (const Layout& result : results) {
    operands_.push_back(form_of(
        result.shape, result.strides.value_or(row_major_strides(result.shape)), result.dtype));
  }
  signature.results = static_cast<Id>(results.size());
  signature.has_check = op->has_check();
  if (results.empty()) return;
  const Form& result = forms_[result_form(signature, 0)];
  signature.is_view = results[0].strides.has_value();
  if (joining && !signature.is_view) signature.kind = kind_of(signature, *joining);

  if (const Elementwise* elementwise = op.as<Elementwise>();
      elementwise != nullptr && is_floating(result.dtype) && result.numel > 0)
    signature.mapping = &elementwise->mapping;
  if (signature.is_view && op.author() == Author::Spool && !result.shape.empty()) {
    const Form& base = forms_[operands_[signature.first]];
    if (base.rows == result.rows && base.strides == result.strides && base.strides.back() == 1 &&
        results[0].offset + result.width <= base.width)
      signature.column = results[0].offset;
  }
}

Id Signatures::kind_of(Signature& signature, Joining joining) {
  const Form& result = forms_[result_form(signature, 0)];
  const Op& op = joining.op ? joining.op : signature.op;
  Kind kind{{0, joining.shared, joining.broadcasts, Op(op, signature.op.author())},
            signature.is_recorded,
            {}};
  const size_t leading =
      joining.broadcasts ? std::max<size_t>(result.shape.size(), 1) - 1 : joining.leading;
  if (signature.results > 64 || leading > result.shape.size()) return none;
  signature.rows = result.shape.first(leading).product();

  Hash hash = hash_of(op) << kind.is_recorded;
  for (Id i = 0; i < signature.inputs + signature.results; ++i) {
    const Id id = operands_[signature.first + i];
    if (id == none || (i < signature.inputs && joining.shared.has(i))) {
      kind.rows.push_back(none);
      continue;
    }
    const Form& form = forms_[id];
    if (form.numel == 0 || form.shape.size() == Dims::capacity) return none;
    require(joining.broadcasts || (leading <= form.shape.size() &&
                                   form.shape.first(leading) == result.shape.first(leading)),
            "{}: the batching rule takes {} leading dims for rows, but shapes {} and {} differ in "
            "those. List an input that has no rows in .shared",
            op->name(), leading, form.shape, result.shape);
    const Dims row = joining.broadcasts ? Dims{form.width} : form.shape.from(leading);
    hash << kind.rows.emplace_back(form_of(row, row, form.dtype));
  }
  const auto [id, is_new] = kind_numbers_.find_or_add(hash, [&](Id other) {
    const Kind& known = kinds_[other];
    return known.is_recorded == kind.is_recorded && known.rows == kind.rows &&
           known.joining.shared == joining.shared &&
           known.joining.broadcasts == joining.broadcasts && known.joining.op == op;
  });
  if (is_new) kinds_.push_back(std::move(kind));
  return id;
}

}  // namespace spool::batching
