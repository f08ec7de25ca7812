#include "loop/resuming.hpp"

#include <cerrno>

namespace spool::data {

void check_versioned_state(std::string_view owner, const TensorDict& own, const TensorDict& given) {
  const auto known = own.at("version").item<int64_t>();
  const auto found = given.contains("version") ? given.at("version").item<int64_t>() : known;
  require(found == known, "{}: the state has version {}, but this spool reads only {}", owner,
          found, known);
  check_state_dict(owner, own, given);
}

int64_t stored_count(const TensorDict& state, const std::string& key) {
  const auto count = state.at(key).item<int64_t>();
  require(count >= 0 && count < INT64_MAX / 2, "the state is damaged: its {} is {}", key, count);
  return count;
}

int64_t cut_file(const std::filesystem::path& path, int64_t bytes) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error) return 0;
  if (size <= bytes) return size;
  std::filesystem::resize_file(path, bytes, error);
  require(!error, "cannot write {}: {}", path.string(), error.message());
  return bytes;
}

void require_written(const std::ostream& file, const std::filesystem::path& path) {
  if (!file) fail("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace spool::data
