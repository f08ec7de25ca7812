#include "spool/autograd/profiler.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "inspect/bytes.hpp"

namespace spool {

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
  return table;
}

}  // namespace spool
