#include "deferred/products.hpp"

#include <cstring>

#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

uint64_t version_of(const Tensor& tensor) { return impl(tensor).storage->version; }

/// The rows of all the parts, as one matrix.
Tensor stacked_rows(const std::vector<Tensor>& parts, int64_t rows) {
  const Dims shape{rows, parts[0].size(-1)};
  if (parts.size() == 1) return raw::reshape(parts[0], shape);
  Tensor matrix = empty(shape, parts[0].dtype());
  std::byte* next = impl(matrix).data;
  for (const Tensor& part : parts) {
    const auto bytes = static_cast<size_t>(part.numel() * element_size(part.dtype()));
    std::memcpy(next, impl(raw::contiguous(part)).data, bytes);
    next += bytes;
  }
  return matrix;
}

}  // namespace

void PendingProducts::add(Tensor& total, Gradient share) {
  const int64_t m = impl(share.values).shape.back();
  const int64_t n = impl(share.factor).shape.back();
  const int64_t rows = impl(share.values).numel / m;
  const uint64_t versions = version_of(share.values) + version_of(share.factor);
  if (rows >= 96)
    return multiply(total, {{std::move(share.values)}, {std::move(share.factor)}, rows, versions});
  Factors& factors = pending_[&total];
  factors.rows += rows;
  factors.versions += versions;
  factors.left.push_back(std::move(share.values));
  factors.right.push_back(std::move(share.factor));
  // More rows than this would run no faster, or would hold more memory than the result does.
  if (factors.rows >= 128 || factors.rows * (m + n) >= std::max<int64_t>(m * n, 1 << 17))
    multiply(total, std::exchange(factors, {}));
}

void PendingProducts::settle(std::span<Tensor> totals) {
  for (Tensor& total : totals) {
    if (auto node = pending_.extract(&total)) multiply(total, std::move(node.mapped()));
  }
}

void PendingProducts::multiply(Tensor& total, Factors factors) {
  if (factors.rows == 0) return;
  for (size_t i = 0; i < factors.left.size(); ++i)
    factors.versions -= version_of(factors.left[i]) + version_of(factors.right[i]);
  require(factors.versions == 0,
          "backward: the input of a linear or a matmul was written to during the pass, before its "
          "weight's gradient was complete; write to it after backward()");
  const Tensor left = stacked_rows(factors.left, factors.rows);
  const Tensor right = stacked_rows(factors.right, factors.rows);
  const bool adds = total.defined();
  if (!adds) total = empty({left.size(1), right.size(1)}, left.dtype());
  if (!take_over(total)) total = raw::clone(total);
  raw::matmul_into(raw::transpose(left, 0, 1), right, total, adds);
}

Tensor multiplied(Gradient share) {
  Tensor whole;
  PendingProducts products;
  products.add(whole, std::move(share));
  products.settle({&whole, 1});
  return whole;
}

}  // namespace spool
