#pragma once

#include <deque>

#include "batching/formula.hpp"
#include "batching/numbering.hpp"
#include "calls/apply.hpp"
#include "kernels/elementwise/functions.hpp"

namespace spool::batching {

/// A geometry, and how it reads as rows of its last dim. There is one of each, so their addresses
/// compare.
struct Form : Geometry {
  int64_t width;
  /// The same for shapes that differ in their last dim alone.
  const Form* rows;
};

/// Calls of one kind can run as one, if they also have the same shared inputs.
struct Kind {
  /// As in `Joining`, but the op is always set.
  Joining::Way way;
  autograd::Positions shared;
  Op op;
  bool concatenates;
  bool is_recorded;
  /// For each input, the form of a row; or null for one that is always shared, or left out.
  std::vector<const Form*> rows;
  bool operator==(const Kind&) const = default;
};

/// An op on inputs of certain forms. A loop makes the same few again and again, so the op's rules
/// are asked once for each.
struct Signature {
  Signature(const Op& called, bool recorded) : op(called), is_recorded(recorded) {}
  std::span<const Form* const> result_forms() const {
    return {forms.begin() + inputs, forms.end()};
  }

  Op op;
  bool is_recorded;
  bool is_view = false;
  bool has_check = false;
  Id inputs = 0;
  Id results = 0;
  /// Its inputs' and then its results'. An input that is left out has none.
  InlineVector<const Form*, 4> forms;
  /// Null if its calls do not join.
  const Kind* kind = nullptr;
  /// For `Joining::uneven`.
  const Kind* uneven = nullptr;
  /// How many rows it adds to a joined call.
  int64_t rows = 1;
  /// Set for an elementwise op that can fuse.
  const kernels::Mapping* mapping = nullptr;
  /// For a view that keeps some neighbouring columns of each row, the first of those.
  std::optional<int64_t> column;
  /// For a view that keeps some neighbouring elements in their order, the first of those.
  std::optional<int64_t> start;
  /// The one that was called next the last time, which is a good guess.
  Signature* next = nullptr;
};

class Signatures {
 public:
  const Form* form_of(const Dims& shape, const Dims& strides, DType dtype);
  /// `inputs` have those forms. If there are none, stand-ins are made for the op's rules.
  const Signature& find(const Op& op, bool is_recorded, std::span<const Form* const> forms,
                        Inputs inputs);
  /// The same op for equal formulas, so that those compare quickly.
  const Op& op_of(const Formula& formula, Hash hash);

  /// Forgets the ops that cannot come again. Returns whether the rest are worth keeping for the
  /// next batch: they must be few, and hold nothing of the user's.
  bool tidy();
  bool is_large() const { return signatures_.size() + unrepeatable_.size() > 1 << 14; }

 private:
  void ask_rules(Signature& signature, Inputs inputs);
  void find_kinds(Signature& signature, const Joining& joining);
  const Kind* number(Kind kind);

  std::deque<Signature> signatures_;
  /// Those of ops that equal no other.
  std::deque<Signature> unrepeatable_;
  std::deque<Op> formulas_;
  std::deque<Form> forms_;
  std::deque<Kind> kinds_;
  Numbering signature_numbers_;
  Numbering form_numbers_;
  Numbering kind_numbers_;
  Numbering formula_numbers_;
  Signature* last_ = nullptr;
  bool has_users_op_ = false;
};

}  // namespace spool::batching
