#include "common/report.hpp"

#include <algorithm>
#include <cmath>
#include <spool/autograd.hpp>
#include <spool/data/text.hpp>

namespace examples {

using namespace spool;

namespace {

constexpr int64_t most_classes_in_matrix = 60;

constexpr const char* head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #1b2430; max-width: 62em; margin: 2em auto; padding: 0 1em }
figure { display: inline-block; margin: 0 1em 0 0 }
figcaption { font-weight: 600 }
svg { width: 440px; max-width: 100%; font-size: 12px }
line { stroke: #d8dde3 }
polyline { fill: none; stroke: #2b7bd0; stroke-width: 2 }
circle { fill: #2b7bd0 }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .2em .55em; text-align: right; border: 1px solid #e6e9ed }
th[scope=row] { text-align: left }
.matrix th[scope=col] { vertical-align: bottom }
.matrix th[scope=col] bdi { writing-mode: vertical-rl; rotate: 180deg }
</style>
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : data::printable(text))
    html += std::string_view("&<>\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                         : fmt::format("&#{};", +c);
  return html;
}

std::string header(const char* scope, std::string_view label) {
  return fmt::format("<th scope={}><bdi>{}</bdi></th>", scope, escaped(label));
}

/// A curve over the epochs, on an axis from 0 to `top`.
std::string chart(const char* caption, const std::vector<double>& values, double top) {
  const auto x = [&](size_t i) {
    return 55 + 370.0 * static_cast<double>(i) /
                    static_cast<double>(std::max<size_t>(values.size(), 2) - 1);
  };
  const auto y = [&](double value) { return 210 - 195 * value / top; };
  std::string marks;
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    marks += fmt::format(
        R"(<line x1="50" x2="430" y1="{0:.1f}" y2="{0:.1f}"/><text x="44" y="{0:.1f}" dy="4" text-anchor="end">{1:.3g}</text>)",
        y(share * top), share * top);
  }
  std::string points;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    const bool follows = i > 0 && std::isfinite(values[i - 1]);
    if (!follows && !points.empty()) points += R"("/><polyline points=")";
    points += fmt::format("{:.1f},{:.1f} ", x(i), y(values[i]));
    if (i % (values.size() / 16 + 1) != 0) continue;
    marks += fmt::format(
        R"(<circle cx="{0:.1f}" cy="{1:.1f}" r="3"><title>{2:.4g}</title></circle><text x="{0:.1f}" y="228" text-anchor="middle">{3}</text>)",
        x(i), y(values[i]), values[i], i + 1);
  }
  return fmt::format(
      "<figure><figcaption>{0}</figcaption><svg viewBox=\"0 0 440 250\" role=\"img\" "
      "aria-label=\"{0}\">{1}"
      "<polyline points=\"{2}\"/><text x=\"240\" y=\"246\" "
      "text-anchor=\"middle\">epoch</text></svg></figure>\n",
      caption, marks, points);
}

std::string confusion_table(const nn::ConfusionMatrix& scores,
                            const std::vector<std::string>& labels) {
  const int64_t count = std::min(std::ssize(labels), most_classes_in_matrix);
  const std::vector<int64_t> shown =
      sort(topk(sum(scores.counts(), 1), count).indices).values.to_vector<int64_t>();
  std::string html = fmt::format(
      "<h2>Confusion matrix</h2>\n<p>Rows are true classes, and columns predicted ones. Shade is "
      "the share of the row.{}</p>\n"
      "<section><table class=matrix><tr><td></td>",
      count < std::ssize(labels) ? fmt::format(" These are the {} largest classes.", count) : "");
  for (const int64_t label : shown) html += header("col", labels[label]);
  for (const int64_t truth : shown) {
    html += "</tr>\n<tr>" + header("row", labels[truth]);
    for (const int64_t guess : shown) {
      const double count = scores.counts()[truth][guess].item();
      html += count == 0
                  ? "<td></td>"
                  : fmt::format("<td style=\"background:rgb(43 123 208/{:.2f})\">{}</td>",
                                0.7 * count / static_cast<double>(scores.support(truth)), count);
    }
  }
  return html + "</tr></table></section>\n";
}

std::string class_table(const nn::ConfusionMatrix& scores, const std::vector<std::string>& labels) {
  std::string html = "<h2>Classes</h2>\n<section><table><tr>";
  for (const char* name : {"Class", "Precision", "Recall", "F1", "Samples"})
    html += header("col", name);
  for (int64_t label = 0; label < std::ssize(labels); ++label) {
    html += fmt::format("</tr>\n<tr>{}<td>{:.3f}</td><td>{:.3f}</td><td>{:.3f}</td><td>{}</td>",
                        header("row", labels[label]), scores.precision(label), scores.recall(label),
                        scores.f1(label), scores.support(label));
  }
  return html + "</tr></table></section>\n";
}

/// A chart whose axis ends on a round number.
std::string fitted_chart(const char* caption, const std::vector<double>& values) {
  double highest = 1e-9;
  for (const double value : values) {
    if (std::isfinite(value)) highest = std::clamp(value, highest, 1e300);
  }
  const double tick = std::pow(10, std::floor(std::log10(highest / 4)));
  return chart(caption, values, 4 * tick * std::ceil(highest / 4 / tick));
}

/// How every page starts. An empty `summary` means that there are no scores.
std::string opening(const std::string& title, const std::vector<EpochRecord>& epochs,
                    const std::string& summary) {
  std::vector<double> losses;
  for (const EpochRecord& epoch : epochs) losses.push_back(epoch.loss);
  return head +
         fmt::format("<title>{0}</title>\n<h1>{0}</h1>\n<p>{1}</p>\n", escaped(title),
                     summary.empty() ? "There was no held-out data to score." : summary) +
         fitted_chart("Training loss", losses);
}

}  // namespace

std::string report_page(const std::string& title, const std::vector<EpochRecord>& epochs,
                        const nn::ConfusionMatrix& scores, const std::vector<std::string>& labels) {
  if (scores.total() == 0) return opening(title, epochs, "");
  std::vector<double> accuracies;
  for (const EpochRecord& epoch : epochs) accuracies.push_back(100 * epoch.accuracy);
  return opening(title, epochs,
                 fmt::format("Accuracy {:.1f}% and macro-F1 {:.3f} on {} held-out samples.",
                             100 * scores.accuracy(), scores.macro_f1(), scores.total())) +
         chart("Held-out accuracy, %", accuracies, 100) + confusion_table(scores, labels) +
         class_table(scores, labels);
}

std::string report_page(const std::string& title, const std::vector<EpochRecord>& epochs) {
  std::vector<double> perplexities;
  for (const EpochRecord& epoch : epochs) perplexities.push_back(epoch.perplexity.value_or(NAN));
  if (std::ranges::all_of(perplexities, [](double value) { return std::isnan(value); }))
    return opening(title, epochs, "");
  return opening(title, epochs, fmt::format("Held-out perplexity {:.3f}.", perplexities.back())) +
         fitted_chart("Held-out perplexity", perplexities);
}

}  // namespace examples
