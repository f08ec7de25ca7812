#include "kernels/sequence/attention.hpp"

#include <limits>
#include <map>

#include "kernels/along/softmax.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/elementwise/random.hpp"
#include "kernels/product/panels.hpp"
#include "kernels/sequence/scattered.hpp"
#include "runtime/denormals.hpp"
#include "runtime/threads.hpp"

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
  Rows<const T> from(int64_t row) const { return {(*this)[row], width_}; }
  T* data() const { return values_.data(); }
  int64_t width() const { return width_; }

 private:
  Scratch<T> values_;
  int64_t width_;
};

/// Consecutive queries or keys of a sequence.
struct Range {
  int64_t first;
  int64_t count;
};

/// The part of one head's scores that is held at once.
struct Tile {
  int64_t head;
  Range queries;
  Range keys;

  int64_t size() const { return queries.count * keys.count; }
};

/// One key head of one sequence, with the query heads that share it.
template <class T>
class Group {
 public:
  Group(const Attention& problem, int64_t sequence, int64_t key_head)
      : p_(problem),
        s_(problem.sequences[sequence]),
        sequence_(sequence),
        key_head_(key_head),
        queries_(std::ssize(s_.query_rows)),
        keys_(std::ssize(s_.keys)),
        width_(p_.query.width),
        window_(std::min(p_.window, queries_ + keys_)) {}

  void forward(const Heads<Out>& output) const {
    if (queries_ == 1) return forward_one(output);
    const Buffer<T> k = gather(s_.keys, width_);
    const Buffer<T> v = gather(s_.values, p_.value_width);
    for_each_band([&](Range queries, Range keys) {
      const Panels<T> by_keys(k.from(keys.first), width_, keys.count, true);
      const Panels<T> by_values(v.from(keys.first), keys.count, p_.value_width, false);
      for_each_tile(queries, keys, [&](const Tile& t) {
        const Buffer<T> w = weights(by_keys, gather(p_.query, t), t);
        if (p_.dropout > 0) multiply_by(dropout_mask(t), w, t);
        write_product(by_values, w, t, output);
      });
    });
  }

  void backward(const AttentionGradients& g) const {
    const Buffer<T> k = gather(s_.keys, width_);
    const Buffer<T> v = gather(s_.values, p_.value_width);
    const Buffer<T> dk(keys_, width_);
    const Buffer<T> dv(keys_, p_.value_width);
    copy_rows<T>({}, dk, keys_, width_);
    copy_rows<T>({}, dv, keys_, p_.value_width);
    for_each_band([&](Range queries, Range keys) {
      const Panels<T> by_keys(k.from(keys.first), width_, keys.count, true);
      const Panels<T> by_key_rows(k.from(keys.first), keys.count, width_, false);
      const Panels<T> by_values_transposed(v.from(keys.first), p_.value_width, keys.count, true);
      for_each_tile(queries, keys, [&](const Tile& t) {
        const int64_t count = t.queries.count;
        const Buffer<T> q = gather(p_.query, t);
        const Buffer<T> d_output = gather(g.output, t);
        const Buffer<T> w = weights(by_keys, q, t);
        clear_blind(q, w, t);
        const Buffer<T> slopes(count, keys.count);
        by_values_transposed.multiply({d_output, count, slopes});

        // Adds `leftᵀ × right` to these keys' rows of `total`.
        const auto add_product = [&](const Buffer<T>& left, const Buffer<T>& right,
                                     const Buffer<T>& total) {
          Panels<T>(right, count, total.width(), false)
              .multiply({left, keys.count, {total[keys.first], total.width()}, true, true});
        };
        if (p_.dropout > 0) {
          const Buffer<T> mask = dropout_mask(t);
          multiply_by(mask, slopes, t);
          multiply_by(w, mask, t);
          add_product(mask, d_output, dv);
        } else {
          add_product(w, d_output, dv);
        }
        const bool trains_bias = g.bias.data.given();
        softmax_backward(dtype, count, keys.count, trains_bias ? 1 : p_.scale, {w.data()},
                         {slopes.data()});
        if (trains_bias) {
          add_to(g.bias, slopes, t);
          scale(slopes, t);
        }
        write_product(by_key_rows, slopes, t, g.query);
        add_product(slopes, q, dk);
      });
    });
    scatter(dk, s_.key_rows, key_head_, g.key);
    scatter(dv, s_.key_rows, key_head_, g.value);
  }

 private:
  static constexpr DType dtype = dtype_of<T>();

  /// For one query, packing the keys would cost more than the products.
  void forward_one(const Heads<Out>& output) const {
    const Range keys = seen_by({0, 1});
    const auto rows = [&](std::span<const In> tokens, int64_t width) {
      return ScatteredRows{tokens.subspan(keys.first, keys.count), key_head_ * width, width};
    };
    const Buffer<T> w(1, keys.count);
    for_each_tile({0, 1}, keys, [&](const Tile& t) {
      dot_each(dtype, rows(s_.keys, width_), p_.query.at(s_.query_rows[0], t.head, dtype),
               {w.data()});
      scores_to_weights(w, t);
      if (p_.dropout > 0) multiply_by(dropout_mask(t), w, t);
      weighted_sum(dtype, rows(s_.values, p_.value_width), {w.data()},
                   output.at(s_.query_rows[0], t.head, dtype));
    });
  }

  /// The keys that causality and the window show to any of these queries.
  Range seen_by(Range queries) const {
    const int64_t first = s_.position + queries.first;
    const int64_t end = std::min(first + queries.count + (p_.causal ? 0 : window_ - 1), keys_);
    const int64_t begin = std::min(std::max<int64_t>(first - window_ + 1, 0), end);
    return {begin, end - begin};
  }

  /// Calls `body(queries, keys)` for runs of queries that can share one packing of their keys.
  template <class Body>
  void for_each_band(const Body& body) const {
    const int64_t most = p_.causal || window_ < keys_ ? block_queries : queries_;
    for (int64_t first = 0; first < queries_; first += most) {
      const Range queries{first, std::min(most, queries_ - first)};
      body(queries, seen_by(queries));
    }
  }

  template <class Body>
  void for_each_tile(Range queries, Range keys, const Body& body) const {
    const int64_t sharers = p_.heads / p_.key_heads;
    for (int64_t head = key_head_ * sharers; head < (key_head_ + 1) * sharers; ++head) {
      for (int64_t i = 0; i < queries.count; i += block_queries)
        body(Tile{head, {queries.first + i, std::min(block_queries, queries.count - i)}, keys});
    }
  }

  Buffer<T> gather(std::span<const In> tokens, int64_t width) const {
    Buffer<T> block(keys_, width);
    for (int64_t i = 0; i < keys_; ++i)
      std::copy_n(static_cast<const T*>(tokens[i]) + key_head_ * width, width, block[i]);
    return block;
  }

  Buffer<T> gather(const Heads<In>& from, const Tile& t) const {
    Buffer<T> block(t.queries.count, from.width);
    for (int64_t i = 0; i < t.queries.count; ++i) {
      const T* row = from.at(s_.query_rows[t.queries.first + i], t.head, dtype);
      std::copy_n(row, from.width, block[i]);
    }
    return block;
  }

  void scatter(const Buffer<T>& block, std::span<const int64_t> rows, int64_t head,
               const Heads<Out>& to) const {
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      std::copy_n(block[i], to.width, static_cast<T*>(to.at(rows[i], head, dtype)));
  }

  void write_product(const Panels<T>& right, const Buffer<T>& left, const Tile& t,
                     const Heads<Out>& to) const {
    const Buffer<T> product(t.queries.count, to.width);
    right.multiply({left, t.queries.count, product});
    scatter(product, s_.query_rows.subspan(t.queries.first, t.queries.count), t.head, to);
  }

  void multiply_by(const Buffer<T>& factor, const Buffer<T>& block, const Tile& t) const {
    binary(Function::mul, dtype, {{block.data()}}, {{factor.data()}}, {block.data()}, t.size());
  }

  void scale(const Buffer<T>& block, const Tile& t) const {
    const auto factor = static_cast<T>(p_.scale);
    binary(Function::mul, dtype, {{block.data()}}, {{&factor}, true}, {block.data()}, t.size());
  }

  template <class Element, class Pointer>
  Element* row_of(const Grid<Pointer>& grid, const Tile& t, int64_t row) const {
    return static_cast<Element*>(grid.data.address) + grid.starts[sequence_ * p_.heads + t.head] +
           (s_.query_offset + t.queries.first + row) * grid.query_stride +
           (s_.key_offset + t.keys.first) * grid.key_stride;
  }

  void add_to(const Grid<Out>& grid, const Buffer<T>& block, const Tile& t) const {
    for (int64_t i = 0; i < t.queries.count; ++i) {
      T* row = row_of<T>(grid, t, i);
      for (int64_t j = 0; j < t.keys.count; ++j) row[j * grid.key_stride] += block[i][j];
    }
  }

  /// A query that sees no key may hold NaN, which its weights of 0 would not cancel.
  void clear_blind(const Buffer<T>& q, const Buffer<T>& w, const Tile& t) const {
    if (!p_.mask.data.given() && !p_.keep.given() && window_ >= queries_) return;
    for (int64_t i = 0; i < t.queries.count; ++i) {
      if (std::all_of(w[i], w[i] + t.keys.count, [](T weight) { return weight == 0; }))
        std::fill_n(q[i], width_, T{0});
    }
  }

  Buffer<T> weights(const Panels<T>& by_keys, const Buffer<T>& q, const Tile& t) const {
    Buffer<T> w(t.queries.count, t.keys.count);
    by_keys.multiply({q, t.queries.count, w});
    scores_to_weights(w, t);
    return w;
  }

  void scores_to_weights(const Buffer<T>& w, const Tile& t) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
    const int64_t keys = t.keys.count;
    scale(w, t);
    for (int64_t i = 0; i < t.queries.count; ++i) {
      if (p_.bias.data.given()) {
        const T* bias = row_of<const T>(p_.bias, t, i);
        for (int64_t j = 0; j < keys; ++j) w[i][j] += bias[j * p_.bias.key_stride];
      }
      if (p_.mask.data.given()) {
        const bool* shows = row_of<const bool>(p_.mask, t, i);
        for (int64_t j = 0; j < keys; ++j)
          w[i][j] = shows[j * p_.mask.key_stride] ? w[i][j] : hidden;
      }
      const Range seen = seen_by({t.queries.first + i, 1});
      T* const first_seen = w[i] + (seen.first - t.keys.first);
      std::fill(w[i], first_seen, hidden);
      std::fill(first_seen + seen.count, w[i] + keys, hidden);
    }
    for (int64_t j = 0; j < keys && p_.keep.given(); ++j) {
      if (static_cast<const bool*>(p_.keep)[s_.key_rows[t.keys.first + j]]) continue;
      for (int64_t i = 0; i < t.queries.count; ++i) w[i][j] = hidden;
    }
    softmax(dtype, Softmax::OrZeros, t.queries.count, keys, {w.data()}, {w.data()});
  }

  Buffer<T> dropout_mask(const Tile& t) const {
    Buffer<T> mask(t.queries.count, t.keys.count);
    const int64_t rows_at_once = t.keys.count == keys_ ? t.queries.count : 1;
    for (int64_t i = 0; i < t.queries.count; i += rows_at_once) {
      const int64_t skipped = (t.head * queries_ + t.queries.first + i) * keys_ + t.keys.first;
      fill_dropout_mask(dtype, s_.draws + static_cast<uint64_t>(skipped) * random_stride,
                        p_.dropout, {mask[i]}, rows_at_once * t.keys.count);
    }
    return mask;
  }

  const Attention& p_;
  const Attended& s_;
  int64_t sequence_;
  int64_t key_head_;
  int64_t queries_;
  int64_t keys_;
  int64_t width_;
  int64_t window_;
};

/// Indices into `[batch, key heads]` that one thread takes, in this order.
using Task = std::vector<int64_t>;

/// Heads go outermost, so that threads get equal shares of sequences of any lengths. Those that add
/// to one matrix of `shared` make one task.
std::vector<Task> tasks_of(const Attention& p, const Grid<Out>& shared) {
  std::vector<Task> tasks;
  std::map<int64_t, size_t> task_at;
  for (int64_t head = 0; head < p.key_heads; ++head) {
    for (int64_t sequence = 0; sequence < std::ssize(p.sequences); ++sequence) {
      const int64_t i = sequence * p.key_heads + head;
      const size_t task =
          shared.data.given()
              ? task_at.try_emplace(shared.starts[i * (p.heads / p.key_heads)], tasks.size())
                    .first->second
              : tasks.size();
      if (task == tasks.size()) tasks.emplace_back();
      tasks[task].push_back(i);
    }
  }
  return tasks;
}

template <class Body>
void for_each_group(DType dtype, const Attention& p, const Grid<Out>& shared, const Body& body) {
  const std::vector<Task> tasks = tasks_of(p, shared);
  int64_t pairs = 0;
  for (const Attended& s : p.sequences) pairs += std::ssize(s.query_rows) * std::ssize(s.keys);
  const int64_t cost = pairs * p.heads * p.query.width / std::max<int64_t>(std::ssize(tasks), 1);
  parallel_for(std::ssize(tasks), cost, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t task = begin; task < end; ++task) {
      for (const int64_t i : tasks[task]) {
        if (dtype == DType::Float32) {
          body(Group<float>(p, i / p.key_heads, i % p.key_heads));
        } else {
          body(Group<double>(p, i / p.key_heads, i % p.key_heads));
        }
      }
    }
  });
}

}  // namespace

void attention_forward(DType dtype, const Attention& problem, const Heads<Out>& output) {
  for_each_group(dtype, problem, {}, [&](const auto& group) { group.forward(output); });
}

void attention_backward(DType dtype, const Attention& problem,
                        const AttentionGradients& gradients) {
  for_each_group(dtype, problem, gradients.bias,
                 [&](const auto& group) { group.backward(gradients); });
}

void mark_any(const Axis& axis, const bool* x, bool* flags) {
  for (int64_t row = 0; row < axis.outer * axis.size; ++row) {
    bool* marks = flags + row / axis.size * axis.inner;
    for (int64_t i = 0; i < axis.inner; ++i) marks[i] |= x[row * axis.inner + i];
  }
}

}  // namespace spool::kernels
