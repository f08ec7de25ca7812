#include "spool/data/json_log.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "loop/resuming.hpp"

namespace spool::data {
namespace {

constexpr int64_t json_log_version = 1;

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string JsonLog::key(std::string_view name) { return json_string(name) + ":"; }

JsonLog::Field::Field(std::string_view name, double value)
    : json(key(name) + (std::isfinite(value) ? fmt::format("{}", value) : "null")) {}

JsonLog::Field::Field(std::string_view name, std::string_view value)
    : json(key(name) + json_string(value)) {}

JsonLog::JsonLog(std::filesystem::path path) : path_(std::move(path)), file_(path_, std::ios::app) {
  require_written(file_, path_);
}

void JsonLog::write(const std::vector<Field>& fields) {
  if (!truncated_) truncate();
  std::string line = "{";
  for (const Field& field : fields) line += (line.size() > 1 ? "," : "") + field.json;
  line += "}\n";
  require_written(file_ << line << std::flush, path_);
  bytes_ += std::ssize(line);
}

void JsonLog::truncate() {
  bytes_ = cut_file(path_, bytes_);
  truncated_ = true;
}

TensorDict JsonLog::state_dict() const {
  return {{"version", tensor(json_log_version)}, {"bytes", tensor(bytes_)}};
}

void JsonLog::load_state_dict(const TensorDict& state) {
  check_versioned_state("JsonLog", state_dict(), state);
  bytes_ = stored_count(state, "bytes");
  truncated_ = false;
}

}  // namespace spool::data
