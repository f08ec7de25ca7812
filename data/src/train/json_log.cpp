#include "spool/data/json_log.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "formats/safetensors/checksum.hpp"
#include "train/resuming.hpp"

namespace spool::data {
namespace {

constexpr int64_t json_log_version = 2;  // 1 has no digest

std::string json_object(const std::vector<JsonLog::Field>& fields) {
  auto object = nlohmann::ordered_json::object();
  for (const JsonLog::Field& field : fields)
    std::visit([&](const auto& value) { object[field.name] = value; }, field.value);
  return object.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

/// Tells this log from another file that has come to have its name.
int64_t digest_before(const std::filesystem::path& path, int64_t end) {
  const int64_t count = std::min<int64_t>(end, 1024);
  return crc_of(bytes_at(path, end - count, count));
}

}  // namespace

JsonLog::JsonLog(std::filesystem::path path) : path_(std::move(path)), file_(path_, std::ios::app) {
  require_written(file_, path_);
}

void JsonLog::write(const std::vector<Field>& fields) {
  if (!loaded_.empty()) truncate();
  const int64_t size = std::exchange(has_begun_, true) ? 0 : own_size(path_);
  const bool is_in_a_line = size > 0 && bytes_at(path_, size - 1, 1) != "\n";
  const std::string line = (is_in_a_line ? "\n" : "") + json_object(fields) + "\n";
  require_written(file_ << line << std::flush, path_);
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
