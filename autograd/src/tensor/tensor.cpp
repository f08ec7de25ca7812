#include "tensor/impl.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

bool is_row_major(const Dims& shape, const Dims& strides) {
  int64_t expected = 1;
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (shape[dim] != 1 && strides[dim] != expected) return false;
    expected *= shape[dim];
  }
  return true;
}

void shape_to_strides(Dims& dims) {
  int64_t stride = 1;
  for (size_t dim = dims.size(); dim-- > 0;)
    stride *= std::max<int64_t>(std::exchange(dims[dim], stride), 1);
}

}  // namespace

TensorImpl::TensorImpl(const Dims& sizes, DType type)
    : shape(sizes),
      strides(sizes),
      numel(sizes.product()),
      dtype(type),
      contiguous(true),
      storage(make_recycled<Storage>(numel * element_size(type))),
      data(storage->data()) {
  shape_to_strides(strides);
}

TensorImpl::TensorImpl(const TensorImpl& base, const Dims& sizes, const Dims& steps, int64_t offset)
    : shape(sizes),
      strides(steps),
      numel(sizes.product()),
      dtype(base.dtype),
      contiguous(numel == 0 || is_row_major(sizes, steps)),
      storage(base.storage),
      data(base.data + (numel == 0 ? 0 : offset * element_size(dtype))) {}

Geometry::Geometry(const Dims& sizes, const Dims& steps, DType type)
    : shape(sizes),
      strides(steps),
      numel(sizes.product()),
      dtype(type),
      contiguous(numel == 0 || is_row_major(sizes, steps)) {}

void throw_undefined() {
  fail(
      "the tensor is undefined: it was default-constructed or moved from, or is a grad() that no "
      "backward has set");
}

void complete(const TensorImpl* tensor, const char* reader) {
  if (tensor == nullptr) throw_undefined();
  while (tensor->promise != nullptr) tensor->promise->keep(reader);
}

Dims row_major_strides(const Dims& shape) {
  Dims strides = shape;
  shape_to_strides(strides);
  return strides;
}

size_t wrap_dim(const char* op, int64_t dim, const Dims& shape) {
  const auto rank = std::max<int64_t>(std::ssize(shape), 1);
  require(dim >= -rank && dim < rank, "{}: dim {} is out of range for shape {}; expected {} to {}",
          op, dim, shape, -rank, rank - 1);
  return static_cast<size_t>(dim < 0 ? dim + rank : dim);
}

std::string_view to_string(DType dtype) {
  constexpr std::array names{"Bool", "Int64", "Float32", "Float64"};
  return names.at(static_cast<size_t>(dtype));
}

int64_t Scalar::truncated() const {
  require(real_ >= -0x1p63 && real_ < 0x1p63, "{} does not fit in an Int64", real_);
  return static_cast<int64_t>(real_);
}

Dims Tensor::shape() const { return peek(*this).shape; }
int64_t Tensor::dim() const { return std::ssize(peek(*this).shape); }
int64_t Tensor::numel() const { return peek(*this).numel; }
DType Tensor::dtype() const { return peek(*this).dtype; }
bool Tensor::is_contiguous() const { return peek(*this).contiguous; }
const void* Tensor::address() const { return impl(*this).data; }

int64_t Tensor::size(int64_t dim) const {
  const Dims& sizes = peek(*this).shape;
  require(!sizes.empty(), "size: a 0-dim tensor has no dim {}", dim);
  return sizes[wrap_dim("size", dim, sizes)];
}

TensorDict clone(const TensorDict& tensors) {
  TensorDict copies;
  for (const auto& [name, tensor] : tensors) copies.emplace(name, raw::clone(tensor));
  return copies;
}

}  // namespace spool
