#include "spool/data/json_log.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "loop/resuming.hpp"
#include "safetensors/checksum.hpp"

namespace spool::data {
namespace {

constexpr int64_t json_log_version = 2;  // 1 has no digest

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Tells this log from another file that has come to have its name.
int64_t digest_before(const std::filesystem::path& path, int64_t end) {
  const int64_t count = std::min<int64_t>(end, 1024);
  return crc_of(bytes_at(path, end - count, count));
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
  if (!loaded_.empty()) truncate();
  const int64_t size = std::exchange(has_begun_, true) ? 0 : own_size(path_);
  std::string line = size > 0 && bytes_at(path_, size - 1, 1) != "\n" ? "\n{" : "{";
  for (const Field& field : fields) line += (&field == fields.data() ? "" : ",") + field.json;
  require_written(file_ << line << "}\n" << std::flush, path_);
}

void JsonLog::truncate() {
  const TensorDict state = std::exchange(loaded_, {});
  if (state.empty()) {
    if (!has_begun_) cut_file(path_, 0);
    has_begun_ = true;
    return;
  }
  const int64_t bytes = stored_count(state, "bytes");
  const auto digest = state.at("digest").item<int64_t>();
  has_begun_ = digest < 0 || digest == digest_before(path_, bytes);
  if (has_begun_) cut_file(path_, bytes);
}

TensorDict JsonLog::state_dict() const {
  if (!loaded_.empty()) return loaded_;
  sync_file(path_);
  const int64_t bytes = own_size(path_);
  return {{"version", tensor(json_log_version)},
          {"bytes", tensor(bytes)},
          {"digest", tensor(digest_before(path_, bytes))}};
}

void JsonLog::load_state_dict(const TensorDict& state) {
  TensorDict whole = clone(state);
  whole.try_emplace("digest", tensor(-1));
  check_versioned_state(
      "JsonLog",
      {{"version", tensor(json_log_version)}, {"bytes", tensor(0)}, {"digest", tensor(0)}}, whole);
  stored_count(whole, "bytes");
  loaded_ = std::move(whole);
}

}  // namespace spool::data
