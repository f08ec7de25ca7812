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

struct Concatenation {
  const char* name;
  bool is_view;
  bool operator==(const Concatenation&) const = default;
};

/// An op with settings and no `operator==` does not even equal itself.
bool is_repeatable(const Op& op) { return op->equals(*op.operator->()); }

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

  const auto complete = [&](Signature& added) -> Signature& {
    has_users_op_ = has_users_op_ || op.author() == Author::User;
    for (const Form* form : forms) added.forms.emplace_back(form);
    added.inputs = static_cast<Id>(forms.size());
    ask_rules(added, inputs);
    return added;
  };
  if (!is_repeatable(op)) return complete(unrepeatable_.emplace_back(op, is_recorded));

  Hash hash = hash_of(op) << is_recorded;
  for (const Form* form : forms) hash << form;
  const auto [id, is_new] =
      signature_numbers_.find_or_add(hash, [&](Id other) { return matches(signatures_[other]); });
  Signature& found = is_new ? complete(signatures_.emplace_back(op, is_recorded)) : signatures_[id];
  if (last_ != nullptr) last_->next = &found;
  return *(last_ = &found);
}

const Op& Signatures::op_of(const Formula& formula, Hash hash) {
  const auto [number, is_new] = formula_numbers_.find_or_add(
      hash, [&](Id other) { return formula == *formulas_[other].as<Fused>()->body; });
  return is_new ? formulas_.emplace_back(Fused(formula), Author::Spool) : formulas_[number];
}

bool Signatures::tidy() {
  unrepeatable_.clear();
  return !has_users_op_ && !is_large();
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

  if (const std::optional<Joining> joining = op->batching(inputs)) find_kinds(signature, *joining);
  if (!signature.is_view) {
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

void Signatures::find_kinds(Signature& signature, const Joining& joining) {
  using Way = Joining::Way;
  const Form& result = *signature.result_forms()[0];
  const auto kind_with = [&](Way way, autograd::Positions shared, const Op& op,
                             const auto& row_of) {
    Kind kind{way, shared, Op(op, signature.op.author()), false, signature.is_recorded, {}};
    for (Id i = 0; i < signature.inputs; ++i) {
      const Form* form = shared.has(i) ? nullptr : signature.forms[i];
      const Dims row = form == nullptr ? Dims{} : row_of(*form);
      kind.rows.push_back(form == nullptr ? nullptr : form_of(row, row, form->dtype));
    }
    return number(std::move(kind));
  };
  const auto is_awkward = [](const Form* form) {
    return form != nullptr && (form->numel == 0 || form->shape.size() == Dims::capacity);
  };
  if (std::ranges::any_of(signature.forms, is_awkward)) return;
  if (joining.concatenates) {
    // Whatever the op's settings, its calls need only have one name and one dtype.
    signature.kind = number({Way::Rows,
                             {},
                             Concatenation{signature.op->name(), signature.is_view},
                             true,
                             signature.is_recorded,
                             {form_of({}, {}, result.dtype)}});
    return;
  }
  if (signature.forms.size() > 64) return;

  const Op& op = joining.op ? joining.op : signature.op;
  if (joining.way == Way::Broadcast) {
    signature.rows = result.numel / result.width;
    // An input that is broadcast is repeated whole, so it may have only one row.
    for (Id i = 0; i < signature.inputs; ++i) {
      const Form* form = signature.forms[i];
      if (form != nullptr && form->numel != form->width &&
          form->numel != signature.rows * form->width)
        return;
    }
    signature.kind =
        kind_with(joining.way, joining.shared, op, [](const Form& x) { return Dims{x.width}; });
    if (joining.uneven && signature.rows == 1 && result.width > 1)
      signature.uneven =
          kind_with(joining.way, {}, joining.uneven, [](const Form&) { return Dims{1}; });
    return;
  }

  const size_t leading = joining.way == Way::Rows ? joining.leading : joining.way == Way::Segments;
  const Dims rows = result.shape.first(std::min(leading, result.shape.size()));
  if (joining.way == Way::Rows) signature.rows = rows.product();
  signature.kind = kind_with(joining.way, joining.shared, op, [&](const Form& x) {
    require(
        leading <= x.shape.size() && (joining.way != Way::Rows || x.shape.first(leading) == rows),
        "{}: the batching rule takes {} leading dims for rows, but shapes {} and {} differ in "
        "those. List an input that has no rows in .shared",
        op->name(), leading, x.shape, result.shape);
    return x.shape.from(leading);
  });
  if (joining.uneven) {
    signature.uneven = kind_with(Way::Segments, {}, joining.uneven, [&](const Form& x) {
      require(!x.shape.empty(), "{}: an input with no dims cannot join as a segment", op->name());
      return x.shape.from(1);
    });
  }
}

const Kind* Signatures::number(Kind kind) {
  if (!is_repeatable(kind.op)) return nullptr;
  Hash hash = hash_of(kind.op) << kind.is_recorded;
  for (const Form* row : kind.rows) hash << row;
  const auto [id, is_new] =
      kind_numbers_.find_or_add(hash, [&](Id other) { return kinds_[other] == kind; });
  return is_new ? &kinds_.emplace_back(std::move(kind)) : &kinds_[id];
}

}  // namespace spool::batching
