#include "spool/data/files.hpp"

#include <sys/resource.h>

#include <cerrno>
#include <system_error>

#include "files/draft.hpp"
#include "spool/autograd/error.hpp"

namespace spool::data {

namespace {

namespace fs = std::filesystem;

}  // namespace

std::ifstream open_file(const fs::path& path) {
  std::error_code error;
  require(!fs::is_directory(path, error), "cannot read {}: it is a folder", path.string());
  std::ifstream input(path, std::ios::binary);
  if (!input) fail("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  return input;
}

void write_file(const fs::path& path, const std::vector<std::string_view>& pieces) {
  // A write past this limit would kill the process, with SIGXFSZ.
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  rlim_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  require(size <= limit.rlim_cur,
          "cannot write {}: File too large: it has {} bytes, and ulimit -f allows {}",
          path.string(), size, limit.rlim_cur);

  const FileDraft draft(path);
  for (const std::string_view piece : pieces) draft.append(piece);
  draft.commit();
}

void require_writable(const fs::path& path) { const FileDraft draft(path); }

}  // namespace spool::data
