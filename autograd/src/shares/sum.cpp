#include "shares/sum.hpp"

#include <algorithm>
#include <cstring>

#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

uint64_t versions_in(const Gradient& product) {
  return impl(product.values).storage->version + impl(product.factor).storage->version;
}

/// The rows of one side of all the products, as one matrix.
Tensor stacked_rows(const Gradients& products, Tensor Gradient::* side, int64_t rows) {
  const Tensor& first = products[0].*side;
  const Dims shape{rows, first.size(-1)};
  if (products.size() == 1) return raw::reshape(first, shape);
  Tensor matrix = empty(shape, first.dtype());
  std::byte* next = impl(matrix).data;
  for (const Gradient& product : products) {
    const Tensor& part = product.*side;
    const auto bytes = static_cast<size_t>(part.numel() * element_size(part.dtype()));
    std::memcpy(next, impl(raw::contiguous(part)).data, bytes);
    next += bytes;
  }
  return matrix;
}

/// One share for the same rows, with each of them once.
Gradient merged(Gradients shares, const Dims& shape) {
  const Tensor is_read = zeros({shape[0]}, DType::Bool);
  Tensor total;
  for (Gradient& share : shares) {
    bool* const flags = out(is_read);
    for (const int64_t row : share.index.values<int64_t>()) flags[row] = true;
    accumulate(total, std::move(share), shape);
  }
  const Tensor rows = raw::true_positions(is_read);
  return Gradient::rows(raw::take_rows(total, 0, rows), 0, rows);
}

}  // namespace

void GradientSum::note_reach(const Gradient& share, const Dims& shape) {
  if (share.extent != Gradient::Extent::Elements) return reached_.reset();
  if (!empty() && !reached_) return;
  const int64_t numel = reached_ ? reached_->numel : shape.product();
  if (!share.index.defined() && impl(share.values).numel == numel) return reached_.reset();
  if (!reached_) (reached_ = std::make_unique_for_overwrite<Reached>())->numel = numel;
  if (!share.index.defined())
    return void(
        reached_->stretches.emplace_back(share.start, share.start + impl(share.values).numel));
  const Values<int64_t> ends = share.index.values<int64_t>();
  for (size_t i = 0; i + 1 < ends.size(); i += 2)
    reached_->stretches.emplace_back(ends[i], ends[i + 1]);
}

std::vector<Stretch> GradientSum::reached() const {
  std::ranges::sort(reached_->stretches);
  std::vector<Stretch> merged;
  for (const Stretch& next : reached_->stretches) {
    if (merged.empty() || next.begin > merged.back().end) merged.push_back(next);
    merged.back().end = std::max(merged.back().end, next.end);
  }
  return merged;
}

void set_reach(Gradient& share, std::span<const Stretch> stretches) {
  if (stretches.size() == 1 && stretches[0].end - stretches[0].begin == share.values.numel())
    return;
  std::vector<int64_t> ends;
  for (const auto& [begin, end] : stretches) ends.insert(ends.end(), {begin, end});
  share.index = tensor(ends);
}

Gradient GradientSum::take() {
  if (!total_.defined() && waiting_ && waiting_->products.size() + waiting_->rows.size() == 1) {
    const std::unique_ptr<Waiting> held = std::move(waiting_);
    return std::move((held->rows.empty() ? held->products : held->rows)[0]);
  }
  if (!reached_) return std::move(total());
  Gradient share = Gradient::elements(std::move(total_), 0);
  set_reach(share, reached());
  reached_.reset();
  return share;
}

void GradientSum::add(Gradient&& share, const Dims& shape) {
  if (reached_ || share.extent == Gradient::Extent::Elements) note_reach(share, shape);
  if (share.extent == Gradient::Extent::Product) return hold_product(std::move(share), shape);
  if (share.extent == Gradient::Extent::Rows && share.dim == 0 && !total_.defined())
    return hold_rows(std::move(share), shape);
  accumulate(total_, std::move(share), shape);
}

GradientSum::Waiting& GradientSum::waiting(const Dims& shape) {
  if (!waiting_) waiting_ = std::make_unique<Waiting>(Waiting{shape});
  return *waiting_;
}

void GradientSum::hold_product(Gradient share, const Dims& shape) {
  const int64_t m = shape[0], n = shape[1], rows = impl(share.values).numel / m;
  Waiting& held = waiting(shape);
  const bool is_large = rows >= 96;  // enough to run alone, and so without a copy
  if (is_large) add_products();
  held.product_rows += rows;
  held.versions += versions_in(share);
  held.products.push_back(std::move(share));
  // More rows than this would run no faster, or would hold more memory than the result does.
  if (is_large || held.product_rows >= 128 ||
      held.product_rows * (m + n) >= std::max<int64_t>(m * n, 1 << 17))
    add_products();
}

void GradientSum::add_products() {
  if (!waiting_ || waiting_->products.empty()) return;
  const Gradients products = std::exchange(waiting_->products, {});
  for (const Gradient& product : products) waiting_->versions -= versions_in(product);
  require(waiting_->versions == 0,
          "backward: the input of a linear or a matmul was written to during the pass, before its "
          "weight's gradient was complete; write to it after backward()");
  const int64_t rows = std::exchange(waiting_->product_rows, 0);
  const Tensor left = stacked_rows(products, &Gradient::values, rows);
  const Tensor right = stacked_rows(products, &Gradient::factor, rows);
  const bool adds = total_.defined();
  if (!adds) total_ = spool::empty(waiting_->shape, left.dtype());
  if (!take_over(total_)) total_ = raw::clone(total_);
  raw::matmul_into(raw::transpose(left, 0, 1), right, total_, adds);
}

void GradientSum::hold_rows(Gradient share, const Dims& shape) {
  Waiting& held = waiting(shape);
  if (held.row_elements > 2 * shape.product()) {
    held.rows = {merged(std::move(held.rows), shape)};
    held.row_elements = impl(held.rows[0].values).numel;
  }
  share.index = raw::own(std::move(share.index));  // a hook might write to the op's own
  held.row_elements += impl(share.values).numel;
  held.rows.push_back(std::move(share));
}

Gradients GradientSum::take_rows() {
  add_products();
  if (total_.defined() || !waiting_) return {};
  return std::move(std::exchange(waiting_, nullptr)->rows);
}

void GradientSum::settle() {
  add_products();
  const std::unique_ptr<Waiting> held = std::move(waiting_);
  for (Gradient& share : held->rows) accumulate(total_, std::move(share), held->shape);
}

Tensor whole_of(Gradient share, const Dims& shape) {
  GradientSum sum;
  sum.add(std::move(share), shape);
  return std::move(sum.total());
}

// It writes into `total` when nobody can tell, so that T small parts cost O(T) and not O(T²).
void accumulate(Tensor& total, Gradient&& share, const Dims& shape) {
  Tensor& values = share.values;
  const bool is_flat = share.extent == Gradient::Extent::Elements;
  if (is_flat && impl(values).numel == shape.product()) {
    if (impl(values).shape != shape) values = raw::reshape(values, shape);
    share.extent = Gradient::Extent::Whole;
  }
  if (share.extent == Gradient::Extent::Whole) {
    if (impl(values).shape != shape) values = raw::sum_to(values, shape);  // undoes broadcasting
    if (!total.defined()) {
      total = std::move(values);
    } else if (take_over(total)) {
      raw::binary_into(raw::Function::add, total, values, total);
    } else if (take_over(values)) {
      raw::binary_into(raw::Function::add, total, values, values);
      total = std::move(values);
    } else {
      total = raw::binary("backward", raw::Function::add, total, values);
    }
    return;
  }

  const bool is_first = !total.defined();
  if (is_first) total = zeros(shape, values.dtype());
  if (!take_over(total)) total = raw::clone(total);
  if (share.extent == Gradient::Extent::Rows)
    return raw::add_rows(total, share.dim, share.index, values);
  if (is_flat) {
    if (!impl(values).contiguous) values = raw::clone(values);
    const TensorImpl& part = impl(values);
    const kernels::Out to = out(total).plus(share.start, part.dtype);
    return kernels::binary(raw::Function::add, part.dtype, {to}, {{part.data}}, to, part.numel);
  }
  const Tensor region =
      raw::slice(total, share.dim, share.start, values.size(share.dim), share.step);
  is_first ? raw::copy(values, region)
           : raw::binary_into(raw::Function::add, region, values, region);
}

}  // namespace spool
