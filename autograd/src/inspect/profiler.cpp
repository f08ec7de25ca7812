#include "spool/autograd/profiler.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "inspect/bytes.hpp"

namespace spool {
namespace {

/// A few lines for each of `scan` and `batched`, over all its runs.
std::vector<std::string> describe(const std::vector<FusionReport>& reports) {
  using Counts = std::map<std::string_view, int64_t>;
  struct Total : FusionReport {
    int64_t runs = 0;
    Counts stops;
  };
  std::map<std::string_view, Total> totals;
  for (const FusionReport& report : reports) {
    Total& total = totals[report.name];
    ++total.runs;
    total.products += report.products;
    total.joined_products += report.joined_products;
    total.fused += report.fused;
    total.views += report.views;
    for (const auto& [op, calls] : report.unfused) total.unfused[op] += calls;
    total.reasons.insert(report.reasons.begin(), report.reasons.end());
    total.wants_independence = total.wants_independence || report.wants_independence;
    if (!report.stopped_by.empty()) ++total.stops[report.stopped_by];
  }

  std::vector<std::string> lines;
  const auto list = [&](std::string line, const Counts& counts) {
    for (const char* separator = " "; const auto& [op, count] : counts)
      line += fmt::format("{}{} ({})", std::exchange(separator, ", "), op, count);
    if (!counts.empty()) lines.push_back(line);
  };
  for (const auto& [name, total] : totals) {
    lines.push_back(
        fmt::format("{}: {} run{}; {} products joined into {}; {} ops fused; {} views free", name,
                    total.runs, total.runs == 1 ? "" : "s", total.products, total.joined_products,
                    total.fused, total.views));
    std::map<std::string_view, Counts> by_reason;
    for (const auto& [op, calls] : total.unfused) by_reason[total.reasons.at(op)][op] = calls;
    for (const auto& [reason, ops] : by_reason)
      list(fmt::format("  run one by one, {}:", reason), ops);
    list("  stopped early for:", total.stops);
    if (total.wants_independence)
      lines.emplace_back("  with {.independent = true}, samples would wait there for each other");
  }
  return lines;
}

}  // namespace

void Profiler::on_backward(const BackwardStep& step) {
  std::vector<Tensor> results;
  for (const Gradient& share : step.shares) results.push_back(share.values);
  add(step.name, true, results);
}

void Profiler::add(std::string_view name, bool backward, std::span<const Tensor> results) {
  Call call{name, backward, began_ - created_, Clock::now() - began_, 0};
  for (const Tensor& result : results) {
    if (result.defined()) call.bytes += result.numel() * element_size(result.dtype());
  }
  calls_.push_back(call);
}

std::vector<Profiler::Row> Profiler::rows() const {
  std::vector<Row> rows;
  for (const Call& call : calls_) {
    auto row =
        std::find_if(rows.begin(), rows.end(), [&](const Row& r) { return r.name == call.name; });
    if (row == rows.end()) row = rows.insert(row, {std::string(call.name)});
    Totals& totals = call.backward ? row->backward : row->forward;
    ++totals.calls;
    totals.seconds += std::chrono::duration<double>(call.length).count();
    totals.bytes += call.bytes;
  }
  const auto seconds = [](const Row& row) { return row.forward.seconds + row.backward.seconds; };
  std::sort(rows.begin(), rows.end(),
            [&](const Row& a, const Row& b) { return seconds(a) > seconds(b); });
  return rows;
}

std::string Profiler::chrome_trace() const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  nlohmann::json events = nlohmann::json::array();
  for (const Call& call : calls_) {
    events.push_back({{"name", fmt::format("{}{}", call.name, call.backward ? " backward" : "")},
                      {"cat", call.backward ? "backward" : "forward"},
                      {"ph", "X"},
                      {"ts", Microseconds(call.start).count()},
                      {"dur", Microseconds(call.length).count()},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", {{"bytes", call.bytes}}}});
  }
  return nlohmann::json{{"traceEvents", events}}.dump();
}

std::string to_string(const Profiler& profiler) {
  const auto columns = [](const Profiler::Totals& t) {
    return fmt::format("{:>12.3f}{:>8}{:>11}", 1e3 * t.seconds, t.calls, format_bytes(t.bytes));
  };
  std::string table = fmt::format("{0:<16}{1:>12}{3:>8}{4:>11}{2:>14}{3:>8}{4:>11}", "op",
                                  "forward ms", "backward ms", "calls", "bytes");
  for (const Profiler::Row& row : profiler.rows())
    table += fmt::format("\n{:<16}{}  {}", row.name, columns(row.forward), columns(row.backward));
  for (const std::string& line : describe(profiler.fusions())) table += "\n" + line;
  return table;
}

}  // namespace spool
