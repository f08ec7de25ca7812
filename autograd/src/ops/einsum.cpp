#include <algorithm>
#include <map>
#include <string>

#include "ops/support.hpp"

namespace spool {
namespace {

/// A tensor with a label for each dim: a letter, or one of `dot_labels`.
struct Labelled {
  Tensor x;
  std::string labels;
};

/// What `...` stands for. The last are used first, so that those dims line up as in broadcasting.
constexpr std::string_view dot_labels = "76543210";
static_assert(dot_labels.size() == Dims::capacity);
constexpr std::string_view letter_labels = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

bool has_label(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

std::string labels_in(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return !has_label(others, label); });
  return labels;
}

std::string labels_not_in(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return has_label(others, label); });
  return labels;
}

/// `subscripts` with `dots` labels in place of its `...`, if it has one.
std::string spelled_out(const std::string& subscripts, int64_t dots) {
  std::string labels = subscripts;
  const size_t at = labels.find("...");
  if (at != labels.npos) labels.erase(at, 3);
  require(labels_not_in(labels, letter_labels).empty(),
          "einsum: subscripts are letters and at most one \"...\", got \"{}\"", subscripts);
  if (at != labels.npos && dots > 0) labels.insert(at, dot_labels.substr(dot_labels.size() - dots));
  return labels;
}

Dims dims_of(const Labelled& term, std::string_view labels) {
  Dims dims;
  for (const char label : labels) dims.push_back(static_cast<int64_t>(term.labels.find(label)));
  return dims;
}

Dims sizes_of(const Labelled& term, std::string_view labels) {
  Dims sizes;
  for (const int64_t dim : dims_of(term, labels)) sizes.push_back(term.x.size(dim));
  return sizes;
}

/// Takes a diagonal for each label that repeats.
Labelled without_repeats(Labelled term) {
  for (int64_t dim = term.x.dim() - 1; dim > 0; --dim) {
    const auto twin = static_cast<int64_t>(term.labels.find(term.labels[dim]));
    if (twin == dim) continue;
    const int64_t size = term.x.size(dim);
    require(term.x.size(twin) == size, "einsum: '{}' repeats in one operand, with sizes {} and {}",
            term.labels[dim], term.x.size(twin), size);
    std::swap(term.labels[twin], term.labels[dim - 1]);
    const Tensor square = flatten(transpose(term.x, twin, dim - 1), dim - 1, dim);
    return without_repeats(
        {slice(square, dim - 1, 0, INT64_MAX, size + 1), term.labels.erase(dim, 1)});
  }
  return term;
}

Labelled summed_over(const Labelled& term, const std::string& labels) {
  if (labels.empty()) return term;
  return {sum(term.x, dims_of(term, labels)), labels_not_in(term.labels, labels)};
}

/// The product of two terms, summed over all labels but those still `needed`.
Labelled contracted(Labelled a, Labelled b, const std::string& needed) {
  // A size of 1 that broadcasts is as good as no dim.
  for (const char label : labels_in(a.labels, b.labels)) {
    const std::string one(1, label);
    const int64_t first = sizes_of(a, one)[0];
    const int64_t second = sizes_of(b, one)[0];
    if (first == second) continue;
    require(first == 1 || second == 1, "einsum: sizes {} and {} of '{}' do not broadcast", first,
            second, has_label(dot_labels, label) ? "..." : one);
    Labelled& narrow = first == 1 ? a : b;
    narrow = summed_over(narrow, one);
  }
  a = summed_over(a, labels_not_in(a.labels, needed + b.labels));
  b = summed_over(b, labels_not_in(b.labels, needed + a.labels));

  const std::string shared = labels_in(a.labels, b.labels);
  const std::string batch = labels_in(shared, needed);
  const std::string inner = labels_not_in(shared, needed);
  const std::string rows = labels_not_in(a.labels, shared);
  const std::string columns = labels_not_in(b.labels, shared);
  const auto matrices = [&](const Labelled& term, const std::string& down,
                            const std::string& across) {
    const Dims shape{sizes_of(term, batch).product(), sizes_of(term, down).product(),
                     sizes_of(term, across).product()};
    return reshape(permute(term.x, dims_of(term, batch + down + across)),
                   shape.from(batch.empty() ? 1 : 0));
  };
  const Tensor left = matrices(a, rows, inner);
  const Tensor right = matrices(b, inner, columns);
  return {reshape(inner.empty() ? left * right : matmul(left, right),
                  sizes_of(a, batch + rows).followed_by(sizes_of(b, columns))),
          batch + rows + columns};
}

std::vector<Labelled> labelled(const std::string& inputs, const std::vector<Tensor>& operands) {
  const int64_t count = std::ranges::count(inputs, ',') + 1;
  require(count == std::ssize(operands), "einsum: \"{}\" takes {} operands, got {}", inputs, count,
          operands.size());
  std::vector<Labelled> terms;
  size_t start = 0;
  for (const Tensor& x : operands) {
    const std::string subscripts = inputs.substr(start, inputs.find(',', start) - start);
    start += subscripts.size() + 1;
    terms.push_back(
        {x, spelled_out(subscripts, x.dim() - std::ssize(labels_in(subscripts, letter_labels)))});
    require(std::ssize(terms.back().labels) == x.dim(), "einsum: \"{}\" does not fit shape {}",
            subscripts, x.shape());
  }
  return terms;
}

/// The result's labels, given all the operands'.
std::string result_labels(std::optional<std::string> subscripts, const std::string& given) {
  if (!subscripts) {
    subscripts = "...";
    for (const char label : letter_labels) {
      if (std::ranges::count(given, label) == 1) *subscripts += label;
    }
  }
  std::string labels =
      spelled_out(*subscripts, std::ssize(labels_in(std::string(dot_labels), given)));
  for (const char label : labels) {
    require(has_label(given, label), "einsum: the result's '{}' is in no operand", label);
    require(std::ranges::count(labels, label) == 1, "einsum: the result has '{}' twice", label);
  }
  return labels;
}

Tensor contraction(const std::string& text, const std::vector<Tensor>& operands) {
  const size_t arrow = text.find("->");
  const std::vector<Labelled> terms = labelled(text.substr(0, arrow), operands);
  if (operands.size() > 1) require_one_float_dtype("einsum", operands);
  const auto labels_from = [&](size_t first) {
    std::string labels;
    for (size_t i = first; i < terms.size(); ++i) labels += terms[i].labels;
    return labels;
  };
  const std::string wanted = result_labels(
      arrow == text.npos ? std::nullopt : std::optional(text.substr(arrow + 2)), labels_from(0));

  Labelled result = without_repeats(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i)
    result = contracted(result, without_repeats(terms[i]), wanted + labels_from(i + 1));
  result = summed_over(result, labels_not_in(result.labels, wanted));
  return permute(result.x, dims_of(result, wanted));
}

/// Calls of one equation, as one: each operand that is not shared has one more label in front.
struct JoinedEinsum {
  const char* name;
  std::string equation;
  bool operator==(const JoinedEinsum&) const = default;

  Tensor compose(Inputs x) const {
    const Tensor& counts = x[x.size() - 1];
    const size_t arrow = equation.find("->");
    const char calls = letter_labels[letter_labels.find_first_not_of(equation)];
    std::string text;
    std::vector<Tensor> operands;
    for (size_t i = 0, start = 0; i + 1 < x.size(); ++i) {
      const size_t end = std::min(equation.find(',', start), arrow);
      if (counts.values<int64_t>()[i * counts.size(1)] > 0) text += calls;
      text += equation.substr(start, end - start) + (i + 2 < x.size() ? "," : "->");
      operands.push_back(x[i]);
      start = end + 1;
    }
    return contraction(text + calls + equation.substr(arrow + 2), operands);
  }
};

struct Einsum {
  static constexpr auto name = "einsum";
  std::string equation;
  bool operator==(const Einsum&) const = default;

  Tensor compose(Inputs x) const {
    std::vector<Tensor> operands;
    for (const Tensor& operand : x) operands.push_back(operand);
    return contraction(equation, operands);
  }
  std::optional<Joining> batching(Inputs /*x*/) const {
    if (letter_labels.find_first_not_of(equation) == std::string_view::npos) return std::nullopt;
    if (equation.find("->") != std::string::npos) return joining_of_einsum(name, equation);
    std::string result = "...";
    for (const char label : letter_labels) {
      if (std::ranges::count(equation, label) == 1) result += label;
    }
    return joining_of_einsum(name, equation + "->" + result);
  }
};

}  // namespace

Joining joining_of_einsum(const char* name, std::string equation) {
  return {.way = Joining::Way::Stacked, .op = JoinedEinsum{name, std::move(equation)}};
}

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  // With one operand, the result may be a view of it.
  return operands.size() < 2 ? contraction(text, operands)
                             : spool::apply(Einsum{std::move(text)}, operands);
}

}  // namespace spool
