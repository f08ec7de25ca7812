#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "spool/autograd/derivative.hpp"

namespace spool {

class Observer;

namespace autograd {

class Op;

/// The inputs of one call, borrowed. An optional input may be undefined.
class Inputs {
 public:
  Inputs(std::span<const detail::Borrowed> inputs) : borrowed_(inputs) {}
  Inputs(std::initializer_list<detail::Borrowed> inputs) : borrowed_(inputs) {}
  template <std::convertible_to<std::span<const Tensor>> Tensors>
  Inputs(const Tensors& inputs) : tensors_(inputs) {}

  size_t size() const { return borrowed_.size() + tensors_.size(); }
  const Tensor& operator[](size_t i) const {
    if (i < borrowed_.size()) return borrowed_[i];
    if (i >= tensors_.size()) throw_out_of_range(i);
    return tensors_[i];
  }

  struct Iterator {
    const Tensor& operator*() const { return (*inputs)[at]; }
    void operator++() { ++at; }
    bool operator==(const Iterator&) const = default;
    const Inputs* inputs;
    size_t at;
  };
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

 private:
  [[noreturn]] void throw_out_of_range(size_t i) const;

  std::span<const detail::Borrowed> borrowed_;
  std::span<const Tensor> tensors_;
};

}  // namespace autograd

namespace detail {

class Scheduler;
struct UsersOp;

/// Only a user's op is watched for mistakes, and is handed copies of gradients.
enum class Author : uint8_t { User, Spool };

/// What the scopes on one thread have set.
struct Modes {
  bool grad_enabled = true;
  /// The newest, which links to the others.
  Observer* observers = nullptr;
  /// Set while ops are put off, by `batched` or a compiled `scan`.
  Scheduler* scheduler = nullptr;
  /// Set inside the forward pass or the derivative of a user's op.
  const UsersOp* users_op = nullptr;
};

/// One call of an op, from its start until it is on the tape. Nothing else is recorded meanwhile.
class Recorder {
 public:
  Recorder(const char* name, autograd::Inputs inputs, Author author);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// Throws if a user's call should have gone on the tape, and was not finished.
  ~Recorder() noexcept(false);

  bool recording() const { return entry_ != nullptr; }
  void save(const Tensor& tensor);
  void save_for(size_t input, const Tensor& tensor);
  void differentiable_once();
  /// Gives the outputs their history.
  void finish(const autograd::Op& op, std::span<Tensor> outputs);

 private:
  std::shared_ptr<Entry> entry_;
  const char* name_;
  Modes outside_;
  std::unique_ptr<UsersOp> users_op_;
  bool finished_ = false;
  std::vector<Tensor> observed_inputs_;
};

}  // namespace detail
}  // namespace spool
