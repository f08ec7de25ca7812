#include "ops/support.hpp"

#include <algorithm>

namespace spool {
namespace {

/// Bool, integer or float.
int kind_of(DType dtype) {
  return std::min(static_cast<int>(dtype), static_cast<int>(DType::Float32));
}

/// The higher kind wins. Within a kind, a tensor with dims outranks a 0-dim one, and that a number.
DType common_dtype(const Operand& a, const Operand& b) {
  const auto claim = [](const Operand& operand) {
    const Tensor* tensor = operand.tensor();
    const DType dtype = tensor != nullptr ? peek(*tensor).dtype : operand.number().default_dtype();
    const int rank = tensor == nullptr ? 0 : peek(*tensor).shape.empty() ? 1 : 2;
    return std::tuple(kind_of(dtype), rank, dtype);
  };
  return std::get<DType>(std::max(claim(a), claim(b)));
}

std::array<bool, Dims::capacity> chosen_dims(const char* op, const Dims& shape,
                                             const DimList& dims) {
  std::array<bool, Dims::capacity> chosen{};
  chosen.fill(dims.empty());
  for (const int64_t dim : dims) {
    require(!std::exchange(chosen[wrap_dim(op, dim, shape)], true),
            "{}: dim {} is named twice in {}", op, dim, Dims(dims));
  }
  return chosen;
}

}  // namespace

Promoted promote(const Operand& a, const Operand& b, DType at_least) {
  if (a.tensor() != nullptr && b.tensor() != nullptr) {
    const DType shared = peek(*a.tensor()).dtype;
    if (shared == peek(*b.tensor()).dtype && shared >= at_least)
      return {.given = {a.tensor(), b.tensor()}, .converted = {}};
  }
  const DType dtype = std::max(common_dtype(a, b), at_least);
  const auto convert = [&](const Operand& x) {
    if (x.tensor() == nullptr) return full({}, x.number(), dtype);
    return peek(*x.tensor()).dtype == dtype ? Tensor{} : x.tensor()->to(dtype);
  };
  return {.given = {a.tensor(), b.tensor()}, .converted = {convert(a), convert(b)}};
}

Tensor magnitude(const Tensor& x, const DimList& dims) {
  if (x.numel() == 0) return ones(kept_shape("norm", x.shape(), dims), x.dtype());
  const Tensor largest = amax(abs(x.detach()), dims, {.keepdim = true});
  return where(isfinite(largest) & (largest > 0), largest, 1);
}

size_t move_behind_rows(const char* op, DimList& dims, const Dims& shape) {
  const auto chosen = chosen_dims(op, shape, dims);
  const auto leading = static_cast<size_t>(std::ranges::find(chosen, true) - chosen.begin());
  dims = {};
  for (size_t dim = leading; dim < shape.size(); ++dim) {
    if (chosen[dim]) dims.push_back(static_cast<int64_t>(dim - leading) + 1);
  }
  return leading;
}

void require_index_dtype(const char* op, const Tensor& index) {
  require(index.dtype() == DType::Int64, "{}: indices must be Int64, got {}", op, index.dtype());
}

void check_indices(const char* op, const Tensor& index, int64_t size) {
  require_index_dtype(op, index);
  const Values<int64_t> positions = index.values<int64_t>();
  if (kernels::all_below(positions, size)) return;
  for (const int64_t at : positions)
    require(at >= 0 && at < size, "{}: index {} is out of range for size {}", op, at, size);
}

void require_float(const char* op, const Tensor& x) {
  require(is_floating(x.dtype()), "{}: expected Float32 or Float64, got {}; convert with .to()", op,
          x.dtype());
}

void require_one_float_dtype(const char* op, Inputs tensors) {
  require_float(op, tensors[0]);
  for (const Tensor& other : tensors) {
    if (!other.defined()) continue;
    require(other.dtype() == tensors[0].dtype(),
            "{}: expected one dtype, got {} and {}; convert the tensor or the module with .to()",
            op, tensors[0].dtype(), other.dtype());
  }
}

void require_shape(const char* op, const char* name, const Tensor& x, const Dims& shape) {
  if (x.defined())
    require(peek(x).shape == shape, "{}: expected {} of shape {}, got {}", op, name, shape,
            peek(x).shape);
}

Dims kept_shape(const char* op, const Dims& shape, const DimList& dims) {
  return reduced_shape(op, shape, dims, {.keepdim = true});
}

Dims reduced_shape(const char* op, const Dims& shape, const DimList& dims,
                   const ReduceOptions& options) {
  const auto chosen = chosen_dims(op, shape, dims);
  Dims result;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (!chosen[dim] || options.keepdim) result.push_back(chosen[dim] ? 1 : shape[dim]);
  }
  return result;
}

}  // namespace spool
