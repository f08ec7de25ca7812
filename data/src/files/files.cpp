#include "spool/data/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "spool/autograd/error.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

/// A file beside its target, which is removed unless it takes the target's place.
class Draft {
 public:
  explicit Draft(const fs::path& target) : name_(target.string()) {
    std::error_code error;
    const fs::file_status status = fs::status(target, error);
    require(!fs::exists(status) || fs::is_regular_file(status), "cannot write {}: it is {}", name_,
            fs::is_directory(status) ? "a folder" : "not a regular file");
    require(target.has_filename(), "cannot write \"{}\": that names no file", name_);
    target_ =
        fs::exists(status) ? fs::canonical(target) : fs::absolute(target);  // writes through a link

    // One name for each target, so that the next save clears away the draft of one that was killed.
    path_ =
        target_.parent_path() / fmt::format(".spool-{:x}.tmp", fs::hash_value(target_.filename()));
    while (!claim()) close(descriptor_);
    if (fs::exists(status)) fs::permissions(path_, status.permissions(), error);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (owns_path()) unlink(path_.c_str());
    close(descriptor_);
  }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      check(written >= 0 || errno == EINTR);
      if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
    }
  }

  void commit() const {
    check(fsync(descriptor_) == 0 && rename(path_.c_str(), target_.c_str()) == 0);
    // The new name lasts only once the folder is on the disk too. Not every file system can be
    // asked.
    const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
  }

 private:
  /// Waits for any other writer of this target, who by then may have renamed or removed the draft.
  bool claim() {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    check(descriptor_ >= 0);
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
    if (!owns_path()) return false;
    check(ftruncate(descriptor_, 0) == 0);
    return true;
  }

  bool owns_path() const {
    struct stat opened{};
    struct stat named{};
    return fstat(descriptor_, &opened) == 0 && lstat(path_.c_str(), &named) == 0 &&
           opened.st_ino == named.st_ino;
  }

  void check(bool succeeded) const {
    if (!succeeded) fail("cannot write {}: {}", name_, last_error());
  }

  std::string name_;
  fs::path target_;
  fs::path path_;
  int descriptor_ = -1;
};

}  // namespace

std::ifstream open_file(const fs::path& path) {
  std::error_code error;
  require(!fs::is_directory(path, error), "cannot read {}: it is a folder", path.string());
  std::ifstream input(path, std::ios::binary);
  if (!input) fail("cannot read {}: {}", path.string(), last_error());
  return input;
}

void write_file(const fs::path& path, const std::vector<std::string_view>& pieces) {
  const Draft draft(path);
  for (const std::string_view piece : pieces) draft.append(piece);
  draft.commit();
}

void require_writable(const fs::path& path) { const Draft draft(path); }

}  // namespace spool::data
