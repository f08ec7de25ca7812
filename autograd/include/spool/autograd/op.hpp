#pragma once

#include <optional>
#include <string>
#include <typeinfo>

#include "spool/autograd/inline_vector.hpp"
#include "spool/autograd/recorder.hpp"

/// @file
/// An op is a struct. Its members are its `name` and its settings, and its methods are its rules:
///
/// | Rule | Gives |
/// |---|---|
/// | `Layout shape(Inputs)` | the result's shape and dtype, or an error. It reads no elements |
/// | `Tensor compute(Forward&)` | the result. A view has no such rule |
/// | `Gradients derivative(const Backward&)` | each input's share of the gradient |
/// | `void check(Inputs)` | an error if an Int64 input holds a wrong index. Optional |
/// | `std::optional<Joining> batching(Inputs)` | how several calls run as one. Optional |
/// | `void settings(Settings&)` | what the printed tape shows. Optional |
/// | `std::string formula(size_t input)` | what the tape page shows for a share. Optional |
///
/// An op may instead have `Tensor compose(Inputs)`, which computes it from other ops. It then
/// needs no other rule: those ops are recorded, and join, as if you had called them yourself.
///
/// With several results, `shape` and `compute` return vectors. Calls join only if their ops are
/// equal, so a struct with settings needs an `operator==`. In a formula, `{g}` stands for the
/// gradient, `{y}` for the result and `{0}` for the first input. One with none of those is a
/// sentence.

namespace spool::autograd {

/// What is known of a result before it is computed.
struct Layout {
  Dims shape;
  DType dtype;
  /// For a view of the first input: its strides, and how many elements further on it starts.
  std::optional<Dims> strides{};
  int64_t offset = 0;
};

/// What `compute` is handed.
class Forward {
 public:
  Forward(Inputs inputs, std::span<const Layout> results, detail::Recorder& recorder)
      : inputs_(inputs), results_(results), recorder_(recorder) {}

  const Tensor& operator[](size_t input) const { return inputs_[input]; }
  Inputs inputs() const { return inputs_; }
  /// What the shape rule gave.
  const Layout& layout(size_t result = 0) const { return results_[result]; }
  /// A tensor of that layout, to fill in.
  Tensor empty(size_t result = 0) const;

  /// Whether this call goes on the tape. If not, `save` does nothing.
  bool recording() const { return recorder_.recording(); }
  /// Keeps a tensor for the derivative, which reads it with `Backward::saved`.
  void save(const Tensor& tensor) { recorder_.save(tensor); }
  /// The same, if that input needs a gradient. Otherwise it saves an undefined tensor.
  void save_for(size_t input, const Tensor& tensor) { recorder_.save_for(input, tensor); }

 private:
  Inputs inputs_;
  std::span<const Layout> results_;
  detail::Recorder& recorder_;
};

/// What an op lists its settings in.
class Settings {
 public:
  /// Values that share a name form a list.
  virtual void add(const char* name, Scalar value) = 0;
  virtual void add_word(const char* name, const char* word) = 0;
  void add(const char* name, std::span<const int64_t> values) {
    for (const int64_t value : values) add(name, value);
  }

 protected:
  ~Settings() = default;
};

struct Joining;

/// Any op's struct, as a value that can be copied, compared and asked for its rules.
class Op {
 public:
  using Results = detail::InlineVector<Tensor, 1>;

  /// @private
  struct Rules {
    virtual ~Rules() = default;
    virtual Rules* copy_to(void* place) const = 0;
    virtual bool equals(const Rules& other) const = 0;
    virtual const char* name() const = 0;
    virtual std::vector<Layout> shape(Inputs inputs) const = 0;
    virtual bool has_shape() const = 0;
    virtual bool is_composed() const = 0;
    virtual void compose(Inputs inputs, Results& results) const = 0;
    virtual bool has_check() const = 0;
    virtual void check(Inputs inputs) const = 0;
    /// The shape rule, the check, and then the compute rule.
    virtual void run(Inputs inputs, detail::Recorder& recorder, Results& results) const = 0;
    virtual Gradients derivative(const Backward& backward) const = 0;
    virtual std::optional<Joining> batching(Inputs inputs) const = 0;
    virtual void settings(Settings& settings) const = 0;
    virtual std::string formula(size_t input) const = 0;
  };

  /// No op.
  Op() {}  // NOLINT(modernize-use-equals-default): that would zero the buffer
  template <class T>
    requires requires(const T& op) { static_cast<const char*>(op.name); }
  Op(T op, detail::Author author = detail::Author::User)
      : author_(author), rules_(new(buffer_) RulesOf<T>(std::move(op))) {
    static_assert(sizeof(RulesOf<T>) <= sizeof(buffer_) && alignof(T) <= alignof(void*),
                  "an op's settings may take 88 bytes; hold more through a std::shared_ptr");
  }
  Op(const Op& other) : Op(other, other.author_) {}
  /// @private
  Op(const Op& other, detail::Author author)
      : author_(author), rules_(other ? other->copy_to(buffer_) : nullptr) {}
  Op& operator=(const Op& other) {
    if (this == &other) return *this;
    reset();
    author_ = other.author_;
    if (other) rules_ = other->copy_to(buffer_);
    return *this;
  }
  ~Op() { reset(); }

  void reset() {
    if (rules_ != nullptr) std::exchange(rules_, nullptr)->~Rules();
  }
  explicit operator bool() const { return rules_ != nullptr; }
  bool operator==(const Op& other) const { return rules_->equals(*other.rules_); }
  const Rules* operator->() const { return rules_; }
  /// The struct, if it is a `T`.
  template <class T>
  const T* as() const {
    return RulesOf<T>::op_in(*rules_);
  }
  /// @private
  detail::Author author() const { return author_; }

 private:
  template <class T>
  struct RulesOf;

  detail::Author author_ = detail::Author::User;
  Rules* rules_ = nullptr;
  alignas(void*) std::byte buffer_[96];
};

/// Some of an op's inputs, such as `{1, 2}`.
class Positions {
 public:
  constexpr Positions(std::initializer_list<size_t> positions = {}) {
    for (const size_t position : positions) add(position);
  }
  constexpr void add(size_t position) { bits_ |= uint64_t{1} << position; }
  constexpr bool has(size_t position) const {
    return position < 64 && (bits_ >> position) % 2 == 1;
  }
  constexpr bool empty() const { return bits_ == 0; }
  bool operator==(const Positions&) const = default;

 private:
  uint64_t bits_ = 0;
};

/// How calls of an op run as one. The op runs once on their joined inputs, and each call gets the
/// next elements of each result, so a call's part must not depend on another's.
struct Joining {
  enum class Way : uint8_t {
    /// The `leading` dims of each input and result are rows, and the calls' rows follow each other.
    Rows,
    /// The same for an elementwise op: inputs broadcast, and all dims but the last are rows.
    Broadcast,
    /// Each input is joined along its first dim. The op gets one more input, which is Int64
    /// `[inputs, calls]` and says how many rows of each input each call has.
    Segments,
    /// An input that several samples read is shared, and any other gets a new first dim for the
    /// calls. The op gets the same extra input, with 0 for what is shared.
    Stacked
  };

  Way way = Way::Rows;
  /// With 0, each call is one row.
  size_t leading = 0;
  /// Inputs that are not joined, such as weights. Calls join only if they have the very same ones.
  Positions shared{};
  /// The op for the joined inputs, if it is another. Calls join only if these are equal.
  Op op{};
  /// For calls that few others can join, since each sample has its own length or its own shared
  /// input. They join as `Segments` with this op; or under `Broadcast`, as rows of one element.
  Op uneven{};
  /// Whether the result is just the inputs' elements, one input after another.
  bool concatenates = false;
};

/// Runs an op and records it. Inside `batched` or a compiled `scan`, it may put that off instead.
Tensor apply(const Op& op, Inputs inputs);
/// The same for an op with several results.
std::vector<Tensor> apply_all(const Op& op, Inputs inputs);

}  // namespace spool::autograd

#include "spool/autograd/op_rules.hpp"
