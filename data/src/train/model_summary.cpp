#include "spool/data/model_summary.hpp"

#include <algorithm>

#include "spool/autograd.hpp"
#include "spool/data/text.hpp"

namespace spool::data {
namespace {

struct SummaryRow {
  std::string path;
  std::string label;
  std::string shape{};
  int64_t count = 0;
};

/// A row for each parameter, under one for each module on the way to it.
std::vector<SummaryRow> summary_rows(const nn::Module& model) {
  std::vector<SummaryRow> rows;
  for (const auto& [given, parameter] : model.named_parameters()) {
    const std::string name = printable(given);
    std::string indent;
    for (size_t start = 0, end = 0; end < name.size(); start = end + 1, indent += "  ") {
      end = std::min(name.find('.', start), name.size());
      const std::string path = name.substr(0, end);
      auto row = std::ranges::find(rows, path, &SummaryRow::path);
      if (row == rows.end()) row = rows.insert(row, {path, indent + path.substr(start)});
      row->count += parameter.numel();
      if (path == name)
        row->shape =
            fmt::format("{}{}", parameter.shape(), parameter.requires_grad() ? "" : " frozen");
    }
  }
  return rows;
}

}  // namespace

std::string model_summary(const nn::Module& model) {
  const std::vector<SummaryRow> rows = summary_rows(model);
  size_t labels = 4;
  size_t shapes = 5;
  for (const SummaryRow& row : rows) {
    labels = std::max(labels, row.label.size());
    shapes = std::max(shapes, row.shape.size());
  }
  const auto line = [&](const auto& label, const auto& shape, const auto& count) {
    return fmt::format("{:<{}}  {:<{}}  {:>10}\n", label, labels, shape, shapes, count);
  };
  std::string table = line("Name", "Shape", "Parameters");
  for (const SummaryRow& row : rows) table += line(row.label, row.shape, row.count);

  int64_t total = 0;
  int64_t trainable = 0;
  int64_t buffered = 0;
  for (const auto& [name, parameter] : model.named_parameters()) {
    total += parameter.numel();
    if (parameter.requires_grad()) trainable += parameter.numel();
  }
  for (const auto& [name, buffer] : model.named_buffers()) buffered += buffer.numel();
  return table + fmt::format("{} parameters, {} trainable{}\n", total, trainable,
                             buffered > 0 ? fmt::format(", and {} in buffers", buffered) : "");
}

}  // namespace spool::data
