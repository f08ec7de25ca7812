#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

namespace detail {
struct Entry;
}

/// One recorded op.
class TapeEntry {
 public:
  explicit TapeEntry(std::shared_ptr<detail::Entry> entry) : entry_(std::move(entry)) {}

  std::string_view name() const;
  std::vector<Dims> input_shapes() const;
  std::vector<Dims> output_shapes() const;
  /// The op's settings, such as "dim=1, start=2".
  std::string attributes() const;
  /// The size of the tensors that the derivative will read.
  int64_t saved_bytes() const;

 private:
  friend class Listing;
  std::shared_ptr<detail::Entry> entry_;
};

/// The entries that a tensor depends on, in recorded order. `backward()` runs them in reverse, and
/// empties them as it goes unless told to retain them.
class Tape {
 public:
  explicit Tape(std::vector<TapeEntry> entries) : entries_(std::move(entries)) {}

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  TapeEntry operator[](size_t index) const;
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  /// A line on each trainable leaf that these entries read and that is not among `known`.
  std::vector<std::string> leaves_besides(const std::vector<Tensor>& known) const;
  /// The graph in Graphviz's DOT language.
  std::string to_dot() const;

 private:
  std::vector<TapeEntry> entries_;
};

/// The tape as a numbered program, with each op's inputs, settings, shapes and saved bytes.
std::string to_string(const Tape& tape);

}  // namespace spool

template <>
struct fmt::formatter<spool::Tape> : spool::detail::ToStringFormatter {};
