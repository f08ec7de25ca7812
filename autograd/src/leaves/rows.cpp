// A large table's gradient, kept as the few rows that were read.
#include <algorithm>

#include "fused/sparse.hpp"
#include "leaves/attachments.hpp"
#include "spool/autograd/creation.hpp"
#include "spool/autograd/ops/compare.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

/// Once someone has written to `grad()`, its rows are those that are not all zeros.
void notice_writes(Attachments& attachments) {
  const Tensor& whole = attachments.grad;
  if (!attachments.keeps_rows || attachments.has_whole_share || !whole.defined()) return;
  const uint64_t version = impl(whole).storage->version;
  if (std::exchange(attachments.spread_version, version) == version) return;
  std::erase_if(attachments.row_shares,
                [](const Gradient& share) { return !share.values.defined(); });
  const Tensor rows = raw::true_positions(any(whole != 0, 1));
  if (rows.numel() > 0) attachments.row_shares.push_back(Gradient::rows({}, 0, rows));
}

}  // namespace

void keep_gradient_by_rows(const Tensor& table) {
  Attachments* attachments = leaf_attachments(table);
  if (attachments == nullptr) return;
  const std::scoped_lock lock(attachments->mutex);
  attachments->keeps_rows = true;
}

bool add_rows_to_grad(Attachments& attachments, GradientSum& sum) {
  const std::scoped_lock lock(attachments.mutex);
  if (!attachments.keeps_rows || !attachments.hooks.empty()) return false;
  for (Gradient& share : sum.take_rows()) {
    attachments.row_shares.push_back(
        Gradient::rows(raw::own(std::move(share.values)), 0, std::move(share.index)));
  }
  return sum.empty();
}

void spread_rows(Attachments& attachments, const Tensor& table) {
  notice_writes(attachments);
  Tensor total;  // a new one, since users may hold the old
  for (Gradient& share : attachments.row_shares) {
    if (!share.values.defined()) continue;
    const Tensor values = std::exchange(share.values, {});  // the index stays, to say what was read
    if (!total.defined())
      total = attachments.grad.defined() ? raw::clone(attachments.grad) : zeros_like(table);
    raw::add_rows(total, 0, share.index, raw::convert(values, total.dtype()));
    attachments.grad = total;
    attachments.spread_version = impl(total).storage->version;
  }
}

bool has_only_rows(const Tensor& table) {
  Attachments* attachments = leaf_attachments(table);
  if (attachments == nullptr) return false;
  const std::scoped_lock lock(attachments->mutex);
  notice_writes(*attachments);
  return !attachments->has_whole_share && !attachments->row_shares.empty();
}

void set_row_gradient(const Tensor& table, const RowGradient& gradient) {
  table.set_grad({});
  Attachments* attachments = leaf_attachments(table);
  require(attachments != nullptr, "a table of shape {} got a gradient, but it is frozen here",
          table.shape());
  const std::scoped_lock lock(attachments->mutex);
  attachments->row_shares.push_back(Gradient::rows(gradient.values, 0, gradient.rows));
}

RowGradient row_gradient(const char* op, const Tensor& table) {
  Attachments* attachments = leaf_attachments(table);
  if (attachments == nullptr) return {};
  const std::scoped_lock lock(attachments->mutex);
  require(!attachments->has_whole_share,
          "{}: a parameter of shape {} has a dense gradient. This is for an Embedding with .sparse "
          "that nothing else uses, outside checkpoint; use Adam for the rest",
          op, table.shape());
  notice_writes(*attachments);
  if (attachments->row_shares.empty()) return {};

  std::vector<int64_t> rows;
  for (const Gradient& share : attachments->row_shares) {
    for (const int64_t row : share.index.values<int64_t>()) rows.push_back(row);
  }
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  const Tensor index = tensor(rows);
  const Tensor values = attachments->grad.defined()
                            ? raw::take_rows(attachments->grad, 0, index)
                            : zeros(table.shape().with(0, index.numel()), table.dtype());
  for (const Gradient& share : attachments->row_shares) {
    if (!share.values.defined()) continue;
    std::vector<int64_t> places = share.index.to_vector<int64_t>();
    for (int64_t& place : places) place = std::ranges::lower_bound(rows, place) - rows.begin();
    raw::add_rows(values, 0, tensor(places), raw::convert(share.values, values.dtype()));
  }
  return {index, values};
}

}  // namespace spool
