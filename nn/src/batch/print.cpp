#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "batch/packing.hpp"

namespace spool::nn {
namespace {

constexpr int64_t most_columns = 32;
constexpr int64_t most_steps = 40;

/// A token that is one number shows it. Any other is a block.
std::string token_text(const Tensor& data, int64_t token) {
  if (data.dim() > 1) return "#";
  const Tensor value = data.detach()[token];
  return is_floating(data.dtype()) ? fmt::format("{:.4g}", value.item())
                                   : std::to_string(value.item<int64_t>());
}

struct Line {
  std::string label;
  std::vector<std::string> fields{};
  bool cut_short = false;
};

std::vector<Line> lines_of(const PackedSequence& batch) {
  const Packing& packing = Packing::of(batch);
  std::vector<Line> lines;
  const auto add = [&](std::string label, int64_t count,
                       const std::function<std::string(int64_t)>& field) {
    Line& line =
        lines.emplace_back(Line{.label = std::move(label), .cut_short = count > most_columns});
    for (int64_t place = 0; place < std::min(count, most_columns); ++place)
      line.fields.push_back(field(place));
  };
  add("  sequence", packing.size(),
      [&](int64_t place) { return std::to_string(packing.sorted[place]); });
  for (int64_t step = 0; step < packing.longest(); ++step) {
    if (step == most_steps / 2 && packing.longest() > most_steps) {
      lines.push_back({"  ..."});
      step = packing.longest() - most_steps / 2;
    }
    add(fmt::format("  step {}, batch {}", step, packing.batch_sizes[step]),
        packing.batch_sizes[step],
        [&](int64_t place) { return token_text(batch.data(), packing.step_starts[step] + place); });
  }
  return lines;
}

}  // namespace

std::string to_string(const PackedSequence& batch) {
  const std::vector<Line> lines = lines_of(batch);
  size_t label_width = 0;
  size_t field_width = 0;
  for (const Line& line : lines) {
    label_width = std::max(label_width, line.label.size());
    for (const std::string& field : line.fields) field_width = std::max(field_width, field.size());
  }
  std::string text = fmt::format("PackedSequence of {} sequences, data {} {}", batch.size(),
                                 batch.data().dtype(), batch.data().shape());
  for (const Line& line : lines) {
    text += fmt::format("\n{:<{}} |", line.label, label_width);
    for (const std::string& field : line.fields) text += fmt::format(" {:>{}}", field, field_width);
    if (line.cut_short) text += " ...";
  }
  return text;
}

std::string to_string(const PaddedBatch& batch) {
  return fmt::format("PaddedBatch of lengths [{}], {}, padded on the {}\n{}",
                     fmt::join(batch.lengths(), ", "),
                     batch.batch_first() ? "batch first" : "steps first",
                     batch.padding_side() == Side::Left ? "left" : "right", batch.data());
}

std::ostream& operator<<(std::ostream& out, const PackedSequence& batch) {
  return out << to_string(batch);
}
std::ostream& operator<<(std::ostream& out, const PaddedBatch& batch) {
  return out << to_string(batch);
}

}  // namespace spool::nn
