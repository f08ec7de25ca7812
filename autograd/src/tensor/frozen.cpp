#include "tensor/frozen.hpp"

#include <cmath>

#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

/// The tensor awaits its elements for ever, so any op that would read them throws.
struct FrozenOrigin final : Origin, Promise {
  void keep(const char* /*reader*/) override {
    fail(
        "this matrix is frozen: only linear, embedding and the right side of matmul take it, and "
        "nothing writes to it. nn::thawed(matrix) gives an ordinary copy, and a module's "
        "requires_grad_() thaws its own");
  }

  std::shared_ptr<const FrozenElements> elements;
  std::weak_ptr<const Addend> addend;
};

FrozenOrigin* frozen_origin(const Tensor& tensor) {
  const TensorImpl& t = peek(tensor);
  return t.promise == nullptr ? nullptr : dynamic_cast<FrozenOrigin*>(t.origin.get());
}

std::shared_ptr<const FrozenElements> packed(const Dims& shape, kernels::Held form,
                                             const std::function<Tensor(int64_t, int64_t)>& rows) {
  auto w = std::make_shared<FrozenElements>(FrozenElements{{form, shape[0], shape[1], nullptr}});
  w->storage = std::make_unique<Storage>(w->rows * w->row_bytes());
  w->data = w->storage->data();
  const int64_t at_once = std::max<int64_t>((1 << 16) / w->columns, 1);
  for (int64_t first = 0; first < w->rows; first += at_once) {
    const Dims wanted{std::min(at_once, w->rows - first), w->columns};
    const Tensor given = rows(first, wanted[0]);
    require(given.shape() == wanted, "freeze: expected rows of shape {}, got {}", wanted,
            given.shape());
    const Tensor floats = raw::convert(given, DType::Float32);
    const float* const values = in(floats);
    require(form != kernels::Held::Int8 || std::all_of(values, values + floats.numel(),
                                                       [](float x) { return std::isfinite(x); }),
            "freeze: a matrix of shape {} holds NaN or infinity, which Int8 cannot", shape);
    for (int64_t i = 0; i < wanted[0]; ++i)
      kernels::set_row(*w, first + i, values + i * w->columns);
  }
  return w;
}

}  // namespace

bool is_frozen_matrix(const Tensor& tensor) { return frozen_origin(tensor) != nullptr; }

void freeze_matrix(const Tensor& matrix, uint8_t form,
                   const std::function<Tensor(int64_t, int64_t)>& rows) {
  require(matrix.dim() == 2 && matrix.numel() > 0 && matrix.dtype() == DType::Float32,
          "freeze: expected a Float32 matrix, got {} {}", matrix.dtype(), matrix.shape());
  auto elements = packed(matrix.shape(), static_cast<kernels::Held>(form), rows);
  if (!is_frozen_matrix(matrix)) {
    TensorImpl& t = impl(matrix);
    require(!t.is_kept, "freeze: the tape saved this tensor; freeze a clone()");
    auto origin = std::make_unique<FrozenOrigin>();
    t.promise = origin.get();
    t.origin = std::move(origin);
    t.storage.reset();
    t.data = nullptr;
    t.strides = row_major_strides(t.shape);
    t.contiguous = t.frozen = true;
    t.requires_grad = false;
    t.history = {};
  }
  frozen_origin(matrix)->elements = std::move(elements);
}

void refill_matrix(const Tensor& matrix, const Tensor& values) {
  const Tensor floats = raw::convert(values, DType::Float32);
  // Its own values, rounded again, might get other scales.
  if (std::ranges::equal(thawed_copy(matrix).values<float>(), floats.values<float>())) return;
  freeze_matrix(matrix, static_cast<uint8_t>(elements_of_frozen(matrix)->form),
                [&](int64_t first, int64_t count) { return raw::slice(floats, 0, first, count); });
}

Tensor thawed_copy(const Tensor& matrix) {
  const auto w = elements_of_frozen(matrix);
  Tensor values = empty(matrix.shape());
  for (int64_t i = 0; i < w->rows; ++i)
    kernels::get_row(*w, i, out(values).plus(i * w->columns, DType::Float32));
  return values;
}

Tensor shown_copy(const Tensor& matrix) {
  Tensor values = thawed_copy(matrix);
  impl(values).storage->shows_frozen = true;
  return values;
}

void thaw_as(const Tensor& matrix, const Tensor& values) {
  const Tensor own = raw::clone(values);
  TensorImpl& t = peek(matrix);
  t.promise = nullptr;
  t.origin.reset();
  t.storage = impl(own).storage;
  t.data = impl(own).data;
}

void set_addend(const Tensor& matrix, const std::shared_ptr<const Addend>& addend) {
  frozen_origin(matrix)->addend = addend;
}

bool has_addend(const Tensor& matrix) { return is_frozen_matrix(matrix) && addend_of(matrix); }

std::shared_ptr<const Addend> addend_of(const Tensor& matrix) {
  return frozen_origin(matrix)->addend.lock();
}

std::shared_ptr<const FrozenElements> elements_of_frozen(const Tensor& matrix) {
  return frozen_origin(matrix)->elements;
}

}  // namespace spool
