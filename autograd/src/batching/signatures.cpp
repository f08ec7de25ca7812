#include "batching/signatures.hpp"

#include <algorithm>
#include <bit>

#include "calls/scheduler.hpp"
#include "ops/elementwise.hpp"

namespace spool::batching {
namespace {

/// Runs only the shape rules of the ops on its tensors, which never get elements.
class ShapesOnly final : public Scheduler {
 public:
  Tensor stand_in(const Geometry& geometry) {
    return Tensor(make_recycled<TensorImpl>(*this, -1, geometry));
  }

  std::vector<Layout> results_of(const Op& op, std::span<const Form* const> forms) {
    std::vector<Tensor> inputs;
    for (const Form* form : forms) inputs.push_back(form == nullptr ? Tensor{} : stand_in(*form));
    const ModesScope scope({.grad_enabled = false, .scheduler = this});
    std::vector<Layout> results;
    for (const Tensor& y : autograd::apply_all(op, inputs))
      results.push_back({y.shape(), y.dtype()});
    return results;
  }

  bool put_off(const Op& op, Inputs inputs, Op::Results& results) override {
    bool is_mine = false;
    for (const Tensor& x : inputs) is_mine = is_mine || (x.defined() && peek(x).promise == this);
    if (!is_mine) return false;
    if (op->is_composed() && !op->has_shape()) return false;
    for (const Layout& y : op->shape(inputs))
      results.emplace_back(
          stand_in({y.shape, y.strides.value_or(row_major_strides(y.shape)), y.dtype}));
    return true;
  }
  void flush(const char* /*reason*/) override {}
  void keep(const char* /*reader*/) override {
    fail("apply: a composed op reads a tensor's elements, so it needs a shape rule of its own");
  }
};

Hash hash_of(const Op& op) {
  struct Hasher final : autograd::Settings {
    void add(const char* /*name*/, Scalar value) override {
      hash << std::bit_cast<uint64_t>(value.to<double>());
    }
    void add_word(const char* /*name*/, const char* word) override { hash << word; }
    Hash hash;
  } hasher;
  op->settings(hasher);
  return hasher.hash << op->name();
}

}  // namespace

const Form* Signatures::form_of(const Dims& shape, const Dims& strides, DType dtype) {
  Hash hash;
  for (size_t dim = 0; dim < shape.size(); ++dim) hash << shape[dim] << strides[dim];
  const auto [id, is_new] = form_numbers_.find_or_add(hash << dtype, [&](Id other) {
    const Form& form = forms_[other];
    return form.shape == shape && form.strides == strides && form.dtype == dtype;
  });
  if (!is_new) return &forms_[id];
  Form& form =
      forms_.emplace_back(Form{{shape, strides, dtype}, shape.empty() ? 1 : shape.back(), nullptr});
  const Dims rows = shape.empty() ? shape : shape.with(shape.size() - 1, 1);
  form.rows = form_of(rows, rows, dtype);
  return &form;
}

const Signature& Signatures::find(const Op& op, bool is_recorded,
                                  std::span<const Form* const> forms, Inputs inputs) {
  // One whose shape rule threw has no results, and so is never found.
  const auto matches = [&](const Signature& known) {
    if (known.inputs != std::ssize(forms) || known.is_recorded != is_recorded || known.results == 0)
      return false;
    for (size_t i = 0; i < forms.size(); ++i) {
      if (forms[i] != known.forms[i]) return false;
    }
    return known.op == op;
  };
  if (last_ != nullptr && last_->next != nullptr && matches(*last_->next))
    return *(last_ = last_->next);

  Hash hash = hash_of(op) << is_recorded;
  for (const Form* form : forms) hash << form;
  if (op != Op(op)) hash << signatures_.size();  // or all its calls would collide
  const auto [id, is_new] =
      signature_numbers_.find_or_add(hash, [&](Id other) { return matches(signatures_[other]); });
  Signature& found = is_new ? signatures_.emplace_back(op, is_recorded) : signatures_[id];
  if (is_new) {
    for (const Form* form : forms) found.forms.emplace_back(form);
    found.inputs = static_cast<Id>(forms.size());
    ask_rules(found, inputs);
  }
  if (last_ != nullptr) last_->next = &found;
  return *(last_ = &found);
}

void Signatures::ask_rules(Signature& signature, Inputs inputs) {
  const ModesScope as_in_compute({.grad_enabled = false});
  const Op& op = signature.op;
  const std::vector<Layout> results = inputs.size() == 0 || (op->is_composed() && !op->has_shape())
                                          ? ShapesOnly().results_of(op, signature.forms)
                                          : op->shape(inputs);
  require(!results.empty(), "{}: an op needs a result", op->name());
  for (const Layout& y : results)
    signature.forms.emplace_back(
        form_of(y.shape, y.strides ? *y.strides : row_major_strides(y.shape), y.dtype));
  const Form& result = *signature.result_forms()[0];
  signature.has_check = op->has_check();
  signature.is_view = results[0].strides.has_value();

  if (!signature.is_view) {
    const std::optional<Joining> joining = op->batching(inputs);
    signature.concatenates = joining && joining->concatenates && result.numel > 0;
    if (joining && !joining->concatenates) signature.kind = kind_of(signature, *joining);
    if (const Elementwise* elementwise = op.as<Elementwise>();
        elementwise != nullptr && is_floating(result.dtype) && result.numel > 0)
      signature.mapping = &elementwise->mapping;
  } else if (op.author() == Author::Spool && result.numel > 0) {
    const Form& base = *signature.forms[0];
    const int64_t offset = results[0].offset;
    if (base.contiguous && result.contiguous) signature.start = offset;
    if (!result.shape.empty() && base.rows == result.rows && base.strides == result.strides &&
        base.strides.back() == 1 && offset + result.width <= base.width)
      signature.column = offset;
  }
  signature.results = static_cast<Id>(results.size());
}

const Kind* Signatures::kind_of(Signature& signature, const Joining& joining) {
  using Way = Joining::Way;
  const Op& op = joining.op ? joining.op : signature.op;
  const Form& result = *signature.result_forms()[0];
  const size_t leading = joining.way == Way::Broadcast
                             ? std::max<size_t>(result.shape.size(), 1) - 1
                         : joining.way == Way::Segments ? 1
                         : joining.way == Way::Stacked  ? 0
                                                        : joining.leading;
  const auto is_awkward = [](const Form* form) {
    return form != nullptr && (form->numel == 0 || form->shape.size() == Dims::capacity);
  };
  if (signature.forms.size() > 64 || std::ranges::any_of(signature.forms, is_awkward))
    return nullptr;
  const Dims rows = result.shape.first(std::min(leading, result.shape.size()));
  signature.rows = joining.way == Way::Segments ? 1 : rows.product();

  Kind kind{
      {joining.way, 0, joining.shared, Op(op, signature.op.author())}, signature.is_recorded, {}};
  Hash hash = hash_of(op) << kind.is_recorded;
  for (Id i = 0; i < signature.inputs; ++i) {
    const Form* form = signature.forms[i];
    if (form == nullptr || joining.shared.has(i)) {
      kind.rows.push_back(nullptr);
      continue;
    }
    // An input that is broadcast is repeated whole, so it may have only one row.
    if (joining.way == Way::Broadcast && form->numel != form->width &&
        form->numel != signature.rows * form->width)
      return nullptr;
    require(joining.way == Way::Broadcast ||
                (leading <= form->shape.size() &&
                 (joining.way != Way::Rows || form->shape.first(leading) == rows)),
            "{}: the batching rule takes {} leading dims for rows, but shapes {} and {} differ in "
            "those. List an input that has no rows in .shared",
            op->name(), leading, form->shape, result.shape);
    const Dims row = joining.way == Way::Broadcast ? Dims{form->width} : form->shape.from(leading);
    hash << kind.rows.emplace_back(form_of(row, row, form->dtype));
  }
  const auto [id, is_new] = kind_numbers_.find_or_add(hash, [&](Id other) {
    const Kind& known = kinds_[other];
    return known.is_recorded == kind.is_recorded && known.rows == kind.rows &&
           known.joining.shared == joining.shared && known.joining.way == joining.way &&
           known.joining.op == op;
  });
  return is_new ? &kinds_.emplace_back(std::move(kind)) : &kinds_[id];
}

}  // namespace spool::batching
