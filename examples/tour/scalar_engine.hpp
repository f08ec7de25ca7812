// A whole autograd engine, for single numbers. spool's own has the same parts, for tensors.
#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <ranges>
#include <vector>

namespace tour::scalar {

using Numbers = std::vector<double>;

struct Op {
  const char* name;
  /// The chain rule: turns the result's gradient `g` into a share of each input's gradient.
  Numbers (*derivative)(double g, const Numbers& saved);
};

struct Entry;
using Edge = std::shared_ptr<Entry>;

/// One call of an op, or a leaf: a number that no op made.
struct Entry {
  size_t position;  // greater than that of every entry that this one depends on
  Op op;
  std::vector<Edge> inputs;  // the entries that made the inputs; a leaf has none
  Numbers saved;             // what the derivative will read
  double grad = 0;           // only a leaf keeps its gradient
};

/// A number, with the entry that made it.
struct Value {
  double number;
  Edge entry;
};

inline Value record(Op op, const std::vector<Edge>& inputs, double result, const Numbers& saved) {
  static size_t next_position = 0;
  return {result, std::make_shared<Entry>(Entry{next_position++, op, inputs, saved})};
}

inline Value leaf(double number) { return record({"leaf", nullptr}, {}, number, {}); }

inline Value operator+(const Value& a, const Value& b) {
  const Op add{"add", [](double g, const Numbers&) { return Numbers{g, g}; }};
  return record(add, {a.entry, b.entry}, a.number + b.number, {});
}

inline Value operator-(const Value& a, const Value& b) {
  const Op sub{"sub", [](double g, const Numbers&) { return Numbers{g, -g}; }};
  return record(sub, {a.entry, b.entry}, a.number - b.number, {});
}

inline Value operator*(const Value& a, const Value& b) {
  const Op mul{"mul", [](double g, const Numbers& x) { return Numbers{g * x[1], g * x[0]}; }};
  return record(mul, {a.entry, b.entry}, a.number * b.number, {a.number, b.number});
}

inline Value tanh(const Value& x) {
  const Op op{"tanh", [](double g, const Numbers& y) { return Numbers{g * (1 - y[0] * y[0])}; }};
  const double y = std::tanh(x.number);
  return record(op, {x.entry}, y, {y});
}

/// The entries that `result` depends on, its own included, in recorded order.
inline std::vector<Entry*> history(const Value& result) {
  std::map<size_t, Entry*> found;
  for (std::vector<Entry*> waiting{result.entry.get()}; !waiting.empty();) {
    Entry* entry = waiting.back();
    waiting.pop_back();
    if (!found.emplace(entry->position, entry).second) continue;
    for (const Edge& input : entry->inputs) waiting.push_back(input.get());
  }
  std::vector<Entry*> entries;
  for (const auto& [position, entry] : found) entries.push_back(entry);
  return entries;
}

/// Adds the derivative of `result` by each leaf to that leaf's `grad`.
inline void backward(const Value& result) {
  const std::vector<Entry*> entries = history(result);
  std::map<const Entry*, double> sum{{result.entry.get(), 1.0}};  // of each entry's shares so far
  // Whatever used an entry was recorded after it, so its sum is complete when its turn comes.
  for (Entry* entry : entries | std::views::reverse) {
    if (entry->inputs.empty()) {
      entry->grad += sum[entry];
    } else {
      const Numbers shares = entry->op.derivative(sum[entry], entry->saved);
      for (size_t i = 0; i < shares.size(); ++i) sum[entry->inputs[i].get()] += shares[i];
    }
  }
}

}  // namespace tour::scalar
