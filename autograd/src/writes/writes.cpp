// Writes in place, which the tape cannot record and so must be able to refuse or notice.
#include "writes/writes.hpp"

#include "calls/scheduler.hpp"
#include "calls/users_op.hpp"
#include "parallel/shares.hpp"
#include "spool/autograd/creation.hpp"
#include "tape/entry.hpp"
#include "tensor/raw.hpp"

namespace spool {

WriteLog::WriteLog() : outer_(std::exchange(write_log, this)) {}

WriteLog::~WriteLog() { write_log = outer_; }

void WriteLog::note(const std::shared_ptr<Storage>& storage) {
  if (outer_ != nullptr) outer_->note(storage);
  if (written.contains(storage)) return;
  // Clearing out only when the log has doubled keeps the time linear, and the memory bounded.
  constexpr int64_t overhead = 128;
  if (room_ <= 0) {
    std::erase_if(written, [](const auto& before) { return before.first.expired(); });
    room_ = 0;
    for (const auto& [live, bytes] : written) room_ += std::ssize(bytes) + overhead;
  }
  written.try_emplace(storage, storage->data(), storage->data() + storage->bytes());
  room_ -= storage->bytes() + overhead;
}

bool is_expanded(const Tensor& tensor) {
  const TensorImpl& t = peek(tensor);
  for (size_t dim = 0; dim < t.shape.size() && t.numel > 0; ++dim) {
    if (t.strides[dim] == 0 && t.shape[dim] > 1) return true;
  }
  return false;
}

void begin_write(const char* op, const Tensor& target, const char* instead) {
  const TensorImpl& t = impl(target);
  if (!target.is_leaf()) {
    fail("{}: cannot write to a tensor that {} put on the tape; use {}, which makes a new tensor",
         op, t.history.entry->name, instead);
  }
  require(!t.requires_grad || !modes.grad_enabled,
          "{}: cannot write to a leaf that requires a gradient while recording; put the write "
          "under NoGrad, or use {}",
          op, instead);
  require(!is_expanded(target),
          "{}: the tensor of shape {} is expanded, so its elements share memory; clone() it first",
          op, t.shape);
  require(!t.storage->shows_frozen,
          "{}: this is state_dict()'s copy of a frozen matrix, so the write would be lost. Use "
          "load_state_dict, or freeze the model after it is loaded",
          op);
  before_write(op, *t.storage);
  if (write_log != nullptr) write_log->note(t.storage);
  ++t.storage->version;
}

Tensor apart_from(const Tensor& target, const Tensor& source) {
  return impl(source).storage == impl(target).storage ? raw::clone(source) : source;
}

Tensor Tensor::copy_(const Tensor& source) const {
  require(raw::broadcasts_to(source.shape(), shape()), "copy_: shape {} does not broadcast to {}",
          source.shape(), shape());
  require(!source.requires_grad() || !modes.grad_enabled,
          "copy_: the source requires a gradient, which a write would drop; use "
          "x[…] = source, which is recorded, or detach() it");
  if (modes.users_op != nullptr) modes.users_op->check_read(source);
  begin_write("copy_", *this, "where or cat");
  raw::copy(apart_from(*this, source), *this);
  return *this;
}

Tensor Tensor::fill_(Scalar value) const {
  const Tensor source = full({}, value, dtype());
  begin_write("fill_", *this, "masked_fill or full_like");
  raw::copy(source, *this);
  return *this;
}

void Tensor::write_bytes(DType expected, const std::function<void(void*)>& callback) const {
  require(dtype() == expected, "write: the callback takes {} elements, but the tensor is {}",
          expected, dtype());
  begin_write("write", *this, "where or masked_fill");
  struct Writing {  // whatever is derived from the elements meanwhile is stale too
    std::shared_ptr<Storage> storage;
    bool nested = std::exchange(storage->being_written, true);
    ~Writing() {
      storage->being_written = nested;
      ++storage->version;
    }
  } const writing{impl(*this).storage};
  const Tensor packed = raw::contiguous(*this);
  callback(impl(packed).data);
  if (!packed.is(*this)) raw::copy(packed, *this);
}

void Tensor::to_(DType dtype) const {
  TensorImpl& t = impl(*this);
  if (t.dtype == dtype) return;
  require(is_leaf(), "to_: only a leaf can be converted in place; use to()");
  require(!t.history.entry || is_floating(dtype),
          "to_: a trainable tensor must stay Float32 or Float64, not {}", dtype);
  before_write("to_", *t.storage);
  const Tensor gradient = gathered_gradient(*this);
  require(!t.is_kept, "to_: the tape saved this tensor; use to()");
  const Tensor converted = raw::convert(*this, dtype);
  impl(converted).storage->version = t.storage->version + 1;
  t.dtype = dtype;
  t.strides = impl(converted).strides;
  t.contiguous = impl(converted).contiguous;
  t.storage = impl(converted).storage;
  t.data = impl(converted).data;
  if (t.history.entry) t.history.entry->outputs[0].dtype = dtype;
  if (gradient.defined()) set_grad(raw::convert(gradient, dtype));
}

}  // namespace spool
