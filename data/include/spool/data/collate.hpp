#pragma once

#include <tuple>
#include <utility>
#include <vector>

#include "spool/autograd/creation.hpp"
#include "spool/nn/pack.hpp"

/// @file
/// A collate turns a `std::vector<Sample>` into one batch. These work through pairs and tuples,
/// field by field. Numbers become a Tensor, a vector of numbers counts as a tensor, and a field of
/// any other type stays a vector.

namespace spool::data {
namespace detail {

template <class T>
inline constexpr bool is_pair = false;
template <class A, class B>
inline constexpr bool is_pair<std::pair<A, B>> = true;

template <class T>
inline constexpr bool is_tuple = false;
template <class... Fields>
inline constexpr bool is_tuple<std::tuple<Fields...>> = true;

template <class T>
inline constexpr bool is_numbers = false;
template <Number T>
inline constexpr bool is_numbers<std::vector<T>> = true;

/// Calls `collate(field number as a constant, that field of each sample)`, and joins the results.
template <class Sample, class Collate>
auto by_field(const std::vector<Sample>& samples, const Collate& collate) {
  const auto field = [&]<size_t I>(std::integral_constant<size_t, I> number) {
    std::vector<std::remove_cvref_t<std::tuple_element_t<I, Sample>>> column;
    column.reserve(samples.size());
    for (const Sample& sample : samples) column.push_back(std::get<I>(sample));
    return collate(number, std::move(column));
  };
  return [&]<size_t... I>(std::index_sequence<I...>) {
    if constexpr (is_pair<Sample>) {
      return std::pair{field(std::integral_constant<size_t, I>())...};
    } else {
      return std::tuple<decltype(field(std::integral_constant<size_t, I>()))...>{
          field(std::integral_constant<size_t, I>())...};
    }
  }(std::make_index_sequence<std::tuple_size_v<Sample>>());
}

/// `join` makes the batch of a field of tensors.
template <class Sample, class Join>
auto collate(const std::vector<Sample>& samples, const Join& join) {
  if constexpr (std::same_as<Sample, Tensor>) {
    return join(samples);
  } else if constexpr (Number<Sample>) {
    return tensor(samples);
  } else if constexpr (is_numbers<Sample>) {
    std::vector<Tensor> tensors;
    tensors.reserve(samples.size());
    for (const Sample& sample : samples) tensors.push_back(tensor(sample));
    return join(tensors);
  } else if constexpr (is_pair<Sample> || is_tuple<Sample>) {
    return by_field(samples, [&](auto /*number*/, const auto& column) {
      return detail::collate(column, join);
    });
  } else {
    return samples;
  }
}

Tensor stack_samples(const std::vector<Tensor>& samples);

}  // namespace detail

/// The default: stacks tensors of one shape.
struct StackCollate {
  template <class Sample>
  auto operator()(const std::vector<Sample>& samples) const {
    return detail::collate(samples, detail::stack_samples);
  }
};

/// Makes a PaddedBatch of each tensor field.
class PadCollate {
 public:
  PadCollate() = default;
  explicit PadCollate(const nn::PadOptions& options) : options_(options) {}

  template <class Sample>
  auto operator()(const std::vector<Sample>& samples) const {
    return detail::collate(samples, [&](const std::vector<Tensor>& field) {
      return nn::pad_sequence(field, options_);
    });
  }

 private:
  nn::PadOptions options_;
};

/// Makes a PackedSequence of each tensor field.
struct PackCollate {
  template <class Sample>
  auto operator()(const std::vector<Sample>& samples) const {
    return detail::collate(
        samples, [](const std::vector<Tensor>& field) { return nn::pack_sequence(field); });
  }
};

/// One collate for each field: `FieldCollate{PadCollate{}, PadCollate({.padding_value = -100}),
/// StackCollate{}}`.
template <class... Collates>
class FieldCollate {
 public:
  explicit FieldCollate(Collates... collates) : collates_(std::move(collates)...) {}

  template <class Sample>
  auto operator()(const std::vector<Sample>& samples) const {
    static_assert(std::tuple_size_v<Sample> == sizeof...(Collates),
                  "FieldCollate needs one collate for each field");
    return detail::by_field(samples, [&](auto number, auto column) {
      return std::get<number()>(collates_)(std::move(column));
    });
  }

 private:
  std::tuple<Collates...> collates_;
};

}  // namespace spool::data
