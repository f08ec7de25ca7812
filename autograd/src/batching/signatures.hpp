#pragma once

#include <deque>

#include "batching/numbering.hpp"
#include "calls/apply.hpp"
#include "kernels/elementwise/functions.hpp"

namespace spool::batching {

/// A geometry, and how it reads as rows of its last dim.
struct Form : Geometry {
  int64_t width;
  /// Equal for shapes that differ in their last dim alone.
  Id rows;
};

/// Calls of one kind can run as one, if they also have the same shared inputs.
struct Kind {
  /// Its op is set, and its `leading` is not.
  Joining joining;
  bool is_recorded;
  /// For each input and result, a row's dtype and shape; or `none` for one that is shared or left
  /// out.
  std::vector<Id> rows;
};

/// An op on inputs of certain forms. A loop makes the same few again and again, so the op's rules
/// are asked once for each.
struct Signature {
  Op op;
  bool is_recorded;
  bool is_view = false;
  bool has_check = false;
  /// Where the forms of its inputs, and then of its results, start in the list of them.
  Id first;
  Id inputs;
  Id results = 0;
  /// `none` if its calls do not join.
  Id kind = none;
  /// How many rows it adds to a joined call.
  int64_t rows = 1;
  /// Set for an elementwise op that can fuse.
  const kernels::Mapping* mapping = nullptr;
  /// For a view that keeps some neighbouring columns of each row, the first of those.
  std::optional<int64_t> column{};
};

class Signatures {
 public:
  Id form_of(const Dims& shape, const Dims& strides, DType dtype);
  Id find(const Op& op, bool is_recorded, std::span<const Id> input_forms);

  const Signature& operator[](Id id) const { return signatures_[id]; }
  const Form& form(Id id) const { return forms_[id]; }
  const Kind& kind(Id id) const { return kinds_[id]; }
  Id result_form(const Signature& signature, Id result) const {
    return operands_[signature.first + signature.inputs + result];
  }
  size_t size() const { return signatures_.size(); }

 private:
  void ask_rules(Signature& signature);
  Id kind_of(Signature& signature, Joining joining);

  std::deque<Signature> signatures_;
  std::deque<Form> forms_;
  std::deque<Kind> kinds_;
  List<Id> operands_;
  Numbering signature_numbers_;
  Numbering form_numbers_;
  Numbering kind_numbers_;
};

}  // namespace spool::batching
