#pragma once

#include <filesystem>
#include <functional>
#include <iterator>
#include <optional>
#include <string>

#include "spool/data/dataset.hpp"

/// @file
/// Datasets that are read from start to end, and need not fit in memory.

namespace spool::data {

/// Any range that is not a Dataset. Each `begin()` starts it again, and a loader refuses one that
/// has nothing to give the second time.
template <class R>
concept Streaming =
    !Dataset<R> && requires(detail::Held<R>& range) { std::begin(range) != std::end(range); };

/// Gives the next sample at each call, and nothing at the end.
template <class T>
using Source = std::function<std::optional<T>()>;

/// A range that opens a new Source for each loop.
template <class T>
class Stream {
 public:
  explicit Stream(std::function<Source<T>()> open) : open_(std::move(open)) {}

  class Iterator {
   public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Source<T> source) : source_(std::move(source)), sample_(source_()) {}
    const T& operator*() const { return *sample_; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !sample_; }
    void operator++(int) { ++*this; }
    Iterator& operator++() {
      sample_ = source_();
      return *this;
    }

   private:
    Source<T> source_;
    std::optional<T> sample_;
  };

  Iterator begin() const { return Iterator(open_()); }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::function<Source<T>()> open_;
};

namespace detail {

template <class R>
using StreamedBy = std::remove_cvref_t<decltype(*std::begin(std::declval<Held<R>&>()))>;

/// It touches the range only when asked for a sample, so an error belongs to the sample that has
/// it.
template <class R>
Source<StreamedBy<R>> source_of(const std::shared_ptr<R>& range) {
  const auto at = std::make_shared<std::optional<decltype(std::begin(*range))>>();
  return [range, at]() -> std::optional<StreamedBy<R>> {
    if (!*at) {
      at->emplace(std::begin(*range));
    } else if (**at != std::end(*range)) {
      ++**at;
    }
    if (**at == std::end(*range)) return std::nullopt;
    return ***at;
  };
}

}  // namespace detail

/// The lines of a UTF-8 file, empty ones too, as LineReader reads them. A second loop over a pipe
/// throws.
Stream<std::string> stream_lines(const std::filesystem::path& path);

/// `f` of each sample, as it is read.
template <Streaming R, class F>
auto map(R&& range, F f) {
  using T = std::remove_cvref_t<std::invoke_result_t<const F&, detail::StreamedBy<R>>>;
  return Stream<T>([held = detail::hold(std::forward<R>(range)), f]() -> Source<T> {
    return [next = detail::source_of(held), f]() -> std::optional<T> {
      auto sample = next();
      if (!sample) return std::nullopt;
      return f(std::move(*sample));
    };
  });
}

/// Holds up to `capacity` samples, and gives a random one of them each time. Each comes once a
/// loop.
template <class R>
auto shuffle_buffer(R&& range, int64_t capacity) {
  require(capacity > 0, "shuffle_buffer: the capacity must be positive, got {}", capacity);
  using T = detail::StreamedBy<R>;
  return Stream<T>([held = detail::hold(std::forward<R>(range)), capacity]() -> Source<T> {
    return [next = detail::source_of(held), capacity,
            buffer = std::vector<T>()]() mutable -> std::optional<T> {
      while (std::ssize(buffer) < capacity) {
        std::optional<T> sample = next();
        if (!sample) break;
        buffer.push_back(std::move(*sample));
      }
      if (buffer.empty()) return std::nullopt;
      std::swap(buffer[current_generator().below(std::ssize(buffer))], buffer.back());
      T chosen = std::move(buffer.back());
      buffer.pop_back();
      return chosen;
    };
  });
}

}  // namespace spool::data
