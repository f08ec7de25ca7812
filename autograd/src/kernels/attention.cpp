#include "kernels/attention.hpp"

#include <limits>
#include <map>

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
      clear_blind(q, w, count);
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
      const bool trains_bias = g.bias.data.given();
      softmax_backward(dtype, count, keys_, trains_bias ? 1 : p_.scale, {w.data()},
                       {slopes.data()});
      if (trains_bias) {
        add_to(g.bias, slopes, first, count);
        scale(slopes, count);
      }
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

  void scale(const Buffer<T>& block, int64_t count) const {
    const auto factor = static_cast<T>(p_.scale);
    binary(Binary::Mul, dtype, {{block.data()}}, {{&factor}, true}, {block.data()}, count * keys_);
  }

  template <class Element, class Pointer>
  Element* row_of(const Grid<Pointer>& grid, int64_t query) const {
    return static_cast<Element*>(grid.data.address) + grid.starts[sequence_ * p_.heads + head_] +
           (s_.query_offset + query) * grid.query_stride + s_.key_offset * grid.key_stride;
  }

  void add_to(const Grid<Out>& grid, const Buffer<T>& block, int64_t first, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) {
      T* row = row_of<T>(grid, first + i);
      for (int64_t j = 0; j < keys_; ++j) row[j * grid.key_stride] += block[i][j];
    }
  }

  /// A query that sees no key may hold NaN, which its weights of 0 would not cancel.
  void clear_blind(const Buffer<T>& q, const Buffer<T>& w, int64_t count) const {
    if (!p_.mask.data.given() && !p_.keep.data.given()) return;
    for (int64_t i = 0; i < count; ++i) {
      if (std::all_of(w[i], w[i] + keys_, [](T weight) { return weight == 0; }))
        std::fill_n(q[i], p_.query.width, T{0});
    }
  }

  Buffer<T> weights(const Buffer<T>& q, int64_t first, int64_t count) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
    Buffer<T> w(count, keys_);
    by_keys_.multiply({q, count, w});
    scale(w, count);
    for (int64_t i = 0; i < count; ++i) {
      if (p_.bias.data.given()) {
        const T* bias = row_of<const T>(p_.bias, first + i);
        for (int64_t j = 0; j < keys_; ++j) w[i][j] += bias[j * p_.bias.key_stride];
      }
      for (const Grid<In>* mask : {&p_.mask, &p_.keep}) {
        if (!mask->data.given()) continue;
        const bool* keeps = row_of<const bool>(*mask, first + i);
        for (int64_t j = 0; j < keys_; ++j)
          w[i][j] = keeps[j * mask->key_stride] ? w[i][j] : hidden;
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

/// Indices into `[batch, heads]` that one thread takes, in this order.
using Task = std::vector<int64_t>;

/// Heads go outermost, so that threads get equal shares of sequences of any lengths. Those that add
/// to one matrix of `shared` make one task.
std::vector<Task> tasks_of(const Attention& p, const Grid<Out>& shared) {
  std::vector<Task> tasks;
  std::map<int64_t, size_t> task_at;
  for (int64_t head = 0; head < p.heads; ++head) {
    for (int64_t sequence = 0; sequence < std::ssize(p.sequences); ++sequence) {
      const int64_t i = sequence * p.heads + head;
      const size_t task = shared.data.given()
                              ? task_at.try_emplace(shared.starts[i], tasks.size()).first->second
                              : tasks.size();
      if (task == tasks.size()) tasks.emplace_back();
      tasks[task].push_back(i);
    }
  }
  return tasks;
}

template <class Body>
void for_each_head(DType dtype, const Attention& p, const Grid<Out>& shared, const Body& body) {
  const std::vector<Task> tasks = tasks_of(p, shared);
  int64_t pairs = 0;
  for (const Attended& s : p.sequences) pairs += std::ssize(s.query_rows) * std::ssize(s.key_rows);
  const int64_t cost = pairs * p.heads * p.key.width / std::max<int64_t>(std::ssize(tasks), 1);
  parallel_for(std::ssize(tasks), cost, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t task = begin; task < end; ++task) {
      for (const int64_t i : tasks[task]) {
        if (dtype == DType::Float32) {
          body(Head<float>(p, i / p.heads, i % p.heads));
        } else {
          body(Head<double>(p, i / p.heads, i % p.heads));
        }
      }
    }
  });
}

}  // namespace

void attention_forward(DType dtype, const Attention& problem, const Heads<Out>& output) {
  for_each_head(dtype, problem, {}, [&](const auto& head) { head.forward(output); });
}

void attention_backward(DType dtype, const Attention& problem,
                        const AttentionGradients& gradients) {
  for_each_head(dtype, problem, gradients.bias,
                [&](const auto& head) { head.backward(gradients); });
}

void mark_any(const Axis& axis, const bool* x, bool* flags) {
  for (int64_t row = 0; row < axis.outer * axis.size; ++row) {
    bool* marks = flags + row / axis.size * axis.inner;
    for (int64_t i = 0; i < axis.inner; ++i) marks[i] |= x[row * axis.inner + i];
  }
}

}  // namespace spool::kernels
