// Which files spool may replace: those that it wrote itself for the same purpose.
#include "common/ownership.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <spool/data.hpp>

namespace examples {

using namespace spool;
namespace fs = std::filesystem;

namespace {

std::string start_of(const fs::path& path, std::streamsize bytes) {
  std::string start(bytes, '\0');
  start.resize(data::open_file(path).read(start.data(), bytes).gcount());
  return start;
}

bool has_format(const fs::path& path, const std::vector<std::string>& formats) {
  data::SafetensorsInfo info = data::safetensors_info(path);
  return std::ranges::count(formats, info.metadata["format"]) > 0;
}

/// transformers keeps the config's keys when it saves, but not the weights' checksum.
bool is_tuned_folder(const fs::path& folder) {
  const data::SafetensorsInfo weights = data::safetensors_info(folder / "model.safetensors");
  const auto written = weights.metadata.find("spool_files");
  const auto was_added = [&](const char* name) {
    return written != weights.metadata.end() && fs::exists(folder / name) &&
           ("\n" + written->second).find(std::string("\n") + name) == std::string::npos;
  };
  return start_of(folder / "config.json", 1 << 20).find("\"spool_folder_version\"") !=
             std::string::npos &&
         weights.has_checksum && std::ranges::none_of(data::model_settings_files, was_added);
}

bool is_log(const fs::path& path) {
  const std::vector<std::vector<std::string>> kinds{{"epoch", "loss", "accuracy", "macro_f1"},
                                                    {"epoch", "loss", "perplexity"}};
  for (const std::string& line : data::stream_lines(path)) {
    const auto record = nlohmann::ordered_json::parse(line, nullptr, false);
    if (!record.is_object() || line.find(' ') != std::string::npos) return false;
    std::vector<std::string> keys;
    for (const auto& item : record.items()) keys.push_back(item.key());
    if (std::ranges::count(kinds, keys) == 0) return false;
  }
  return true;
}

bool starts_with_all(const fs::path& path, const std::vector<std::string>& marks) {
  const std::string start = start_of(path, 1000);
  return start.starts_with(marks[0]) && std::ranges::all_of(marks, [&](const std::string& mark) {
           return start.find(mark) != std::string::npos;
         });
}

/// A pipe or a device keeps nothing that a write could replace.
bool holds_data(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && fs::file_size(path, error) > 0;
}

}  // namespace

const char* noun_for(Purpose purpose) {
  constexpr std::array nouns{"a model",  "a model", "a checkpoint", "a log",  "events",
                             "a report", "a page",  "a graph",      "a trace"};
  return nouns.at(static_cast<size_t>(purpose));
}

bool was_written_by_spool(const fs::path& path, Purpose purpose) try {
  if (purpose != Purpose::ModelFolder && !holds_data(path)) return false;
  switch (purpose) {
    case Purpose::Model: return has_format(path, {"spool-names", "spool-tagger", "spool-lm"});
    case Purpose::ModelFolder: return is_tuned_folder(path);
    case Purpose::Checkpoint: return has_format(path, {"spool-checkpoint"});
    case Purpose::Log: return is_log(path);
    case Purpose::Events: return false;
    case Purpose::Report:
      return starts_with_all(path, {"<!doctype html>", "default-src 'none'",
                                    "figure { display: inline-block; margin: 0 1em 0 0 }"});
    case Purpose::TapePage:
      return starts_with_all(path, {"<!doctype html>", "<title>A tape to step through</title>"});
    case Purpose::Graph:
      return starts_with_all(path, {"digraph tape {\n  node [fontname=Helvetica"});
    case Purpose::Trace: return starts_with_all(path, {R"({"traceEvents":[{"args":{"bytes":)"});
  }
  return false;
} catch (const Error&) {
  return false;  // it cannot be read as such
}

bool may_replace(const fs::path& path, Purpose purpose) {
  if (purpose == Purpose::Events) return true;  // a run only adds files there, and removes its own
  const auto in_folder = [&](const std::string& name) { return holds_data(path / name); };
  const bool is_taken = purpose == Purpose::ModelFolder
                            ? std::ranges::any_of(model_folder_files(), in_folder)
                            : holds_data(path);
  return !is_taken || was_written_by_spool(path, purpose);
}

std::vector<std::string> model_folder_files() {
  std::vector<std::string> names{"model.safetensors"};
  for (const char* name : data::model_settings_files) names.emplace_back(name);
  return names;
}

}  // namespace examples
