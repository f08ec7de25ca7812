#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <utility>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool::nn {

class Module;
namespace detail {
struct Packing;
}

/// Sequences without padding: `data()` is `[tokens, ...]`, step after step, and within a step the
/// longest sequence first. Sequences of equal length keep their order, and some may be empty.
class PackedSequence {
 public:
  /// `data` is already in packed order. `pack_sequence` and `pack_padded_sequence` put it there.
  PackedSequence(Tensor data, std::vector<int64_t> lengths);

  Tensor data() const { return data_; }
  /// The number of sequences.
  int64_t size() const;

  /// In the caller's order.
  const std::vector<int64_t>& lengths() const&;
  /// How many sequences have a token at each step.
  const std::vector<int64_t>& batch_sizes() const&;
  /// The caller's index of each sequence, longest first.
  const std::vector<int64_t>& sorted_indices() const&;
  /// Each sequence's place among those, in the caller's order.
  const std::vector<int64_t>& unsorted_indices() const&;
  // A temporary hands out copies, which cannot dangle.
  std::vector<int64_t> lengths() const&& { return lengths(); }
  std::vector<int64_t> batch_sizes() const&& { return batch_sizes(); }
  std::vector<int64_t> sorted_indices() const&& { return sorted_indices(); }
  std::vector<int64_t> unsorted_indices() const&& { return unsorted_indices(); }

  /// The sequences at `indices`, in that order. They may repeat.
  PackedSequence select(const std::vector<int64_t>& indices) const;
  /// The same sequences with other `[tokens, ...]` data.
  PackedSequence with_data(Tensor data) const;
  /// `with_data(f(data()))`.
  PackedSequence map(const std::function<Tensor(const Tensor&)>& f) const;
  template <std::derived_from<Module> Layer>
  PackedSequence map(const Layer& layer) const {
    return map(std::cref(layer));
  }

 private:
  friend struct detail::Packing;
  PackedSequence(std::shared_ptr<const detail::Packing> packing, Tensor data);

  Tensor data_;
  std::shared_ptr<const detail::Packing> packing_;
};

enum class Side : uint8_t { Right, Left };

struct PaddedLayout {
  /// `[batch, steps, ...]` and not `[steps, batch, ...]`.
  bool batch_first = false;
  Side padding_side = Side::Right;
};

/// Sequences padded to one length, with their true lengths. Layers and losses never read the
/// padding. It unpacks as `auto [data, lengths] = batch;`.
class PaddedBatch {
 public:
  PaddedBatch(Tensor data, std::vector<int64_t> lengths, const PaddedLayout& layout = {});

  Tensor data() const { return data_; }
  /// The number of sequences.
  int64_t size() const;
  const std::vector<int64_t>& lengths() const&;
  std::vector<int64_t> lengths() const&& { return lengths(); }
  bool batch_first() const { return layout_.batch_first; }
  Side padding_side() const { return layout_.padding_side; }
  /// Bool, shaped like the first two dims, and true on real tokens.
  Tensor mask() const;

  /// The sequences at `indices`, in that order and in this layout. They may repeat.
  PaddedBatch select(const std::vector<int64_t>& indices) const;
  /// The same lengths and layout with other data, whose first two dims are the same.
  PaddedBatch with_data(Tensor data) const;
  /// Applies `f` to the real tokens alone, as `[tokens, ...]`. The result has 0 in the padding.
  PaddedBatch map(const std::function<Tensor(const Tensor&)>& f) const;
  template <std::derived_from<Module> Layer>
  PaddedBatch map(const Layer& layer) const {
    return map(std::cref(layer));
  }

  template <size_t Index>
  auto get() const {
    if constexpr (Index == 0) {
      return data();
    } else {
      return lengths();
    }
  }

 private:
  friend struct detail::Packing;

  Tensor data_;
  std::shared_ptr<const detail::Packing> packing_;
  PaddedLayout layout_;
  /// For each token in packed order, its place in the first two dims flattened.
  Tensor places_;
};

/// Draws the shrinking batch, one line a step.
std::string to_string(const PackedSequence& batch);
std::string to_string(const PaddedBatch& batch);
std::ostream& operator<<(std::ostream& out, const PackedSequence& batch);
std::ostream& operator<<(std::ostream& out, const PaddedBatch& batch);

}  // namespace spool::nn

template <>
struct std::tuple_size<spool::nn::PaddedBatch> : std::integral_constant<size_t, 2> {};
template <size_t Index>
struct std::tuple_element<Index, spool::nn::PaddedBatch> {
  using type = std::conditional_t<Index == 0, spool::Tensor, std::vector<int64_t>>;
};

template <>
struct fmt::formatter<spool::nn::PackedSequence> : spool::detail::ToStringFormatter {};
template <>
struct fmt::formatter<spool::nn::PaddedBatch> : spool::detail::ToStringFormatter {};
