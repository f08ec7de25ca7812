#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "spool/autograd/random.hpp"

/// @file
/// Whatever takes a dataset copies a variable, and takes over a temporary. Pass a `std::shared_ptr`
/// to share one, or `std::ref(dataset)` to lend one that will outlive its user.
namespace spool::data {

namespace detail {

template <class T>
T& unwrap(T& dataset) {
  return dataset;
}
template <class T>
T& unwrap(std::reference_wrapper<T> dataset) {
  return dataset;
}
template <class T>
T& unwrap(std::shared_ptr<T> dataset) {
  require(dataset != nullptr, "the dataset is a null pointer");
  return *dataset;
}

/// The dataset that an argument of type `D` stands for.
template <class D>
using Held = std::remove_reference_t<decltype(unwrap(std::declval<D&>()))>;

}  // namespace detail

/// Anything with `size()` and `operator[]`, such as a `std::vector`.
template <class D>
concept Dataset = requires(detail::Held<D>& dataset, size_t index) {
  { dataset.size() } -> std::integral;
  dataset[index];
};

/// Sample `i` is a tuple with row `i` of each tensor.
template <size_t N>
class TensorDataset {
 public:
  template <std::convertible_to<Tensor>... Tensors>
  explicit TensorDataset(const Tensors&... tensors) : tensors_{tensors...} {
    for (const Tensor& tensor : tensors_) {
      require(tensor.size(0) == tensors_[0].size(0),
              "TensorDataset: shapes {} and {} have different numbers of rows", tensors_[0].shape(),
              tensor.shape());
    }
  }
  int64_t size() const { return tensors_[0].size(0); }
  auto operator[](size_t i) const {
    return std::apply(
        [i](const auto&... tensors) {
          return std::tuple(tensors.select(0, static_cast<int64_t>(i))...);
        },
        tensors_);
  }

 private:
  std::array<Tensor, N> tensors_;
};
template <class... Tensors>
TensorDataset(const Tensors&...) -> TensorDataset<sizeof...(Tensors)>;

namespace detail {

template <class D>
std::shared_ptr<Held<D>> hold(D&& dataset) {
  using Given = std::remove_cvref_t<D>;
  if constexpr (std::same_as<Given, std::shared_ptr<Held<D>>>) {
    return {dataset, &unwrap(dataset)};
  } else if constexpr (std::same_as<Given, std::reference_wrapper<Held<D>>>) {
    return {std::shared_ptr<void>(), &dataset.get()};
  } else {
    static_assert(std::constructible_from<Given, D>,
                  "this dataset cannot be copied; pass std::move(dataset), a std::shared_ptr, or "
                  "std::ref(dataset) if it will outlive its user");
    if constexpr (std::is_polymorphic_v<Given>) {
      require(typeid(dataset) == typeid(Given),
              "a copy of this dataset would be only its base class; pass a std::shared_ptr, or "
              "std::ref(dataset)");
    }
    return std::make_shared<Given>(std::forward<D>(dataset));
  }
}

/// Deals the indices below `size` out at random. Shares are all counts, or all fractions.
std::vector<std::vector<int64_t>> split_indices(int64_t size, std::span<const Scalar> shares,
                                                Generator& generator);

/// The same within each label.
std::vector<std::vector<int64_t>> stratified_indices(int64_t size,
                                                     const std::vector<int64_t>& labels,
                                                     std::span<const double> fractions,
                                                     Generator& generator);

void check_indices(const std::vector<int64_t>& indices, int64_t size);

}  // namespace detail

/// The samples of a dataset at some indices.
template <Dataset D>
class Subset {
 public:
  template <class Source>
    requires std::same_as<detail::Held<Source>, D>
  Subset(Source&& dataset, std::vector<int64_t> indices)
      : dataset_(detail::hold(std::forward<Source>(dataset))), indices_(std::move(indices)) {
    detail::check_indices(indices_, static_cast<int64_t>(dataset_->size()));
  }

  size_t size() const { return indices_.size(); }
  auto operator[](size_t index) const {
    require(index < size(), "Subset: index {} is out of range for {} samples", index, size());
    return (*dataset_)[static_cast<size_t>(indices_[index])];
  }
  const std::vector<int64_t>& indices() const& { return indices_; }
  std::vector<int64_t> indices() const&& { return indices_; }

 private:
  std::shared_ptr<D> dataset_;
  std::vector<int64_t> indices_;
};

template <Dataset D>
Subset(D&&, std::vector<int64_t>) -> Subset<detail::Held<D>>;

namespace detail {

template <size_t N, class D>
auto subsets(D&& dataset, const std::vector<std::vector<int64_t>>& parts) {
  const auto held = hold(std::forward<D>(dataset));
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return std::array{Subset<detail::Held<D>>(held, parts[I])...};
  }(std::make_index_sequence<N>());
}

}  // namespace detail

/// `auto [train, test] = random_split(samples, {0.9, 0.1});`. The shares are fractions that add up
/// to 1, or counts that add up to the size.
template <Dataset D, size_t N>
auto random_split(D&& dataset, const Scalar (&shares)[N],
                  Generator generator = Generator(current_generator().next())) {
  const auto parts = detail::split_indices(static_cast<int64_t>(detail::unwrap(dataset).size()),
                                           shares, generator);
  return detail::subsets<N>(std::forward<D>(dataset), parts);
}

/// The same for a number of parts that is known only at run time. It returns a vector.
template <Dataset D, Number T>
auto random_split(D&& dataset, const std::vector<T>& shares,
                  Generator generator = Generator(current_generator().next())) {
  const auto held = detail::hold(std::forward<D>(dataset));
  const std::vector<Scalar> numbers(shares.begin(), shares.end());
  std::vector<Subset<detail::Held<D>>> parts;
  for (auto& indices :
       detail::split_indices(static_cast<int64_t>(held->size()), numbers, generator)) {
    parts.emplace_back(held, std::move(indices));
  }
  return parts;
}

/// `random_split` within each label, so that every part has about the same mix.
template <Dataset D, size_t N>
auto stratified_split(D&& dataset, const std::vector<int64_t>& labels, const double (&fractions)[N],
                      Generator generator = Generator(current_generator().next())) {
  const auto parts = detail::stratified_indices(
      static_cast<int64_t>(detail::unwrap(dataset).size()), labels, fractions, generator);
  return detail::subsets<N>(std::forward<D>(dataset), parts);
}

/// What `map` gives.
template <Dataset D, class F>
class Mapped {
 public:
  Mapped(std::shared_ptr<D> dataset, F f) : dataset_(std::move(dataset)), f_(std::move(f)) {}
  size_t size() const { return dataset_->size(); }
  auto operator[](size_t index) const { return f_((*dataset_)[index]); }

 private:
  std::shared_ptr<D> dataset_;
  F f_;
};

/// A dataset of `f` of each sample, computed each time that it is asked for.
template <Dataset D, class F>
auto map(D&& dataset, F f) {
  return Mapped(detail::hold(std::forward<D>(dataset)), std::move(f));
}

}  // namespace spool::data
