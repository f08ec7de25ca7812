#include "kernels/attention.hpp"

#include <limits>

#include "kernels/denormals.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/panels.hpp"
#include "kernels/random.hpp"
#include "kernels/softmax.hpp"
#include "kernels/threads.hpp"

namespace spool::kernels {
namespace {

constexpr int64_t block_queries = 48;

/// A temporary matrix.
template <class T>
class Buffer {
 public:
  Buffer(int64_t rows, int64_t width) : values_(rows * width), width_(width) {}
  operator Rows<T>() const { return {data(), width_}; }
  operator Rows<const T>() const { return {data(), width_}; }
  T* operator[](int64_t row) const { return data() + row * width_; }
  T* data() const { return values_.data(); }

 private:
  Scratch<T> values_;
  int64_t width_;
};

/// One head of one sequence.
template <class T>
class Head {
 public:
  Head(const Attention& problem, int64_t sequence, int64_t head)
      : p_(problem),
        s_(problem.sequences[sequence]),
        sequence_(sequence),
        head_(head),
        keys_(std::ssize(s_.key_rows)),
        k_(gather(p_.key, s_.key_rows)),
        v_(gather(p_.value, s_.key_rows)),
        by_keys_(k_, p_.key.width, keys_, true) {}

  void forward(const Heads<Out>& output) const {
    const Panels<T> by_values(v_, keys_, p_.value.width, false);
    for_each_block([&](int64_t first, std::span<const int64_t> rows) {
      const auto count = std::ssize(rows);
      const Buffer<T> w = weights(gather(p_.query, rows), first, count);
      if (p_.dropout > 0) multiply_by(dropout_mask(first, count), w, count);
      write_product(by_values, w, rows, output);
    });
  }

  void backward(const AttentionGradients& g) const {
    const Panels<T> by_values_transposed(v_, p_.value.width, keys_, true);
    const Panels<T> by_key_rows(k_, keys_, p_.key.width, false);
    const Buffer<T> dk(keys_, p_.key.width);
    const Buffer<T> dv(keys_, p_.value.width);
    copy_rows<T>({}, dk, keys_, p_.key.width);
    copy_rows<T>({}, dv, keys_, p_.value.width);
    for_each_block([&](int64_t first, std::span<const int64_t> rows) {
      const auto count = std::ssize(rows);
      const Buffer<T> q = gather(p_.query, rows);
      const Buffer<T> d_output = gather(g.output, rows);
      const Buffer<T> w = weights(q, first, count);
      const Buffer<T> slopes(count, keys_);
      by_values_transposed.multiply({d_output, count, slopes});

      const Panels<T> by_output(d_output, count, p_.value.width, false);
      if (p_.dropout > 0) {
        const Buffer<T> mask = dropout_mask(first, count);
        multiply_by(mask, slopes, count);
        multiply_by(w, mask, count);
        by_output.multiply({mask, keys_, dv, true, true});
      } else {
        by_output.multiply({w, keys_, dv, true, true});
      }
      softmax_backward(dtype, count, keys_, p_.scale, {w.data()}, {slopes.data()});
      write_product(by_key_rows, slopes, rows, g.query);
      Panels<T>(q, count, p_.key.width, false).multiply({slopes, keys_, dk, true, true});
    });
    scatter(dk, s_.key_rows, g.key);
    scatter(dv, s_.key_rows, g.value);
  }

 private:
  static constexpr DType dtype = dtype_of<T>();

  template <class Body>
  void for_each_block(const Body& body) const {
    const auto queries = std::ssize(s_.query_rows);
    for (int64_t first = 0; first < queries; first += block_queries)
      body(first, s_.query_rows.subspan(first, std::min(block_queries, queries - first)));
  }

  Buffer<T> gather(const Heads<In>& from, std::span<const int64_t> rows) const {
    Buffer<T> block(std::ssize(rows), from.width);
    const T* start = static_cast<const T*>(from.data) + head_ * from.width;
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      std::copy_n(start + rows[i] * from.stride, from.width, block[i]);
    return block;
  }

  void scatter(const Buffer<T>& block, std::span<const int64_t> rows, const Heads<Out>& to) const {
    T* start = static_cast<T*>(to.data) + head_ * to.width;
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      std::copy_n(block[i], to.width, start + rows[i] * to.stride);
  }

  void write_product(const Panels<T>& right, const Buffer<T>& left, std::span<const int64_t> rows,
                     const Heads<Out>& to) const {
    const Buffer<T> product(std::ssize(rows), to.width);
    right.multiply({left, std::ssize(rows), product});
    scatter(product, rows, to);
  }

  void multiply_by(const Buffer<T>& factor, const Buffer<T>& block, int64_t count) const {
    binary(Binary::Mul, dtype, {{block.data()}}, {{factor.data()}}, {block.data()}, count * keys_);
  }

  template <class Element>
  const Element* row_of(const Grid& grid, int64_t query) const {
    return static_cast<const Element*>(grid.data) + sequence_ * grid.strides[0] +
           head_ * grid.strides[1] + (s_.query_offset + query) * grid.strides[2] +
           s_.key_offset * grid.strides[3];
  }

  Buffer<T> weights(const Buffer<T>& q, int64_t first, int64_t count) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
    Buffer<T> w(count, keys_);
    by_keys_.multiply({q, count, w});
    const auto scale = static_cast<T>(p_.scale);
    binary(Binary::Mul, dtype, {{w.data()}}, {{&scale}, true}, {w.data()}, count * keys_);
    for (int64_t i = 0; i < count; ++i) {
      if (p_.bias.data.given()) {
        const T* bias = row_of<T>(p_.bias, first + i);
        for (int64_t j = 0; j < keys_; ++j) w[i][j] += bias[j * p_.bias.strides[3]];
      }
      if (p_.keep.data.given()) {
        const bool* keep = row_of<bool>(p_.keep, first + i);
        for (int64_t j = 0; j < keys_; ++j)
          w[i][j] = keep[j * p_.keep.strides[3]] ? w[i][j] : hidden;
      }
      if (p_.causal) std::fill(w[i] + std::min(first + i + 1, keys_), w[i] + keys_, hidden);
    }
    softmax(dtype, Softmax::OrZeros, count, keys_, {w.data()}, {w.data()});
    return w;
  }

  Buffer<T> dropout_mask(int64_t first, int64_t count) const {
    Buffer<T> mask(count, keys_);
    const auto skipped = static_cast<uint64_t>((head_ * std::ssize(s_.query_rows) + first) * keys_);
    fill_dropout_mask(dtype, s_.draws + skipped * random_stride, p_.dropout, {mask.data()},
                      count * keys_);
    return mask;
  }

  const Attention& p_;
  const Attended& s_;
  int64_t sequence_;
  int64_t head_;
  int64_t keys_;
  Buffer<T> k_, v_;
  Panels<T> by_keys_;
};

/// Heads go outermost, so that threads get equal shares of sequences of any lengths.
template <class Body>
void for_each_head(DType dtype, const Attention& p, const Body& body) {
  const auto batch = std::ssize(p.sequences);
  int64_t pairs = 0;
  for (const Attended& s : p.sequences) pairs += std::ssize(s.query_rows) * std::ssize(s.key_rows);
  parallel_for(p.heads * batch, pairs * p.key.width / std::max<int64_t>(batch, 1),
               [&](int64_t begin, int64_t end) {
                 const FlushDenormals flush;
                 for (int64_t i = begin; i < end; ++i) {
                   if (dtype == DType::Float32) {
                     body(Head<float>(p, i % batch, i / batch));
                   } else {
                     body(Head<double>(p, i % batch, i / batch));
                   }
                 }
               });
}

}  // namespace

void attention_forward(DType dtype, const Attention& problem, const Heads<Out>& output) {
  for_each_head(dtype, problem, [&](const auto& head) { head.forward(output); });
}

void attention_backward(DType dtype, const Attention& problem,
                        const AttentionGradients& gradients) {
  for_each_head(dtype, problem, [&](const auto& head) { head.backward(gradients); });
}

}  // namespace spool::kernels
