#include "train/resuming.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

namespace spool::data {

void check_versioned_state(std::string_view owner, const TensorDict& own, const TensorDict& given) {
  const auto known = own.at("version").item<int64_t>();
  const auto found = given.contains("version") ? given.at("version").item<int64_t>() : known;
  require(found <= known, "{}: the state has version {}, but this spool reads only up to {}", owner,
          found, known);
  check_state_dict(owner, own, given);
}

int64_t stored_count(const TensorDict& state, const std::string& key) {
  const auto count = state.at(key).item<int64_t>();
  require(count >= 0 && count < INT64_MAX / 2, "the state is damaged: its {} is {}", key, count);
  return count;
}

int64_t own_size(const std::filesystem::path& path) {
  std::error_code error;
  for (const char* stream : {"/dev/stdout", "/dev/stderr"}) {
    if (std::filesystem::equivalent(path, stream, error)) return 0;
  }
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  return error ? 0 : size;
}

void cut_file(const std::filesystem::path& path, int64_t bytes) {
  if (own_size(path) <= bytes) return;
  std::error_code error;
  std::filesystem::resize_file(path, bytes, error);
  require(!error, "cannot write {}: {}", path.string(), error.message());
}

std::string bytes_at(const std::filesystem::path& path, int64_t start, int64_t count) {
  if (own_size(path) <= start) return "";
  std::string bytes(count, '\0');
  std::ifstream file(path, std::ios::binary);
  bytes.resize(file.seekg(start).read(bytes.data(), count).gcount());
  return bytes;
}

void sync_file(const std::filesystem::path& path) {
  const int descriptor = own_size(path) > 0 ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

void require_written(const std::ostream& file, const std::filesystem::path& path) {
  if (!file) fail("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace spool::data
