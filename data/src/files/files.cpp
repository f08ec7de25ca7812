#include "spool/data/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <tuple>

#include "spool/autograd/error.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

/// Where a chain of links ends, whether or not a file is there yet.
fs::path through_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

/// In a sticky folder, such as /tmp, only a file's owner or the folder's may replace it.
bool may_replace(const struct stat& file, const fs::path& folder_path) {
  struct stat folder{};
  const uid_t user = geteuid();
  return user == 0 || user == file.st_uid || stat(folder_path.c_str(), &folder) != 0 ||
         user == folder.st_uid || (folder.st_mode & S_ISVTX) == 0;
}

/// A file beside its target, which is removed unless it takes the target's place.
class Draft {
 public:
  explicit Draft(const fs::path& target) : name_(target.string()) {
    struct stat old{};
    const bool replaces = stat(target.c_str(), &old) == 0;
    check(replaces || errno == ENOENT);
    require(!replaces || S_ISREG(old.st_mode), "cannot write {}: it is {}", name_,
            S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
    require(target.has_filename(), "cannot write \"{}\": that names no file", name_);
    target_ = through_links(fs::absolute(target));
    require(!replaces || may_replace(old, target_.parent_path()),
            "cannot write {}: it is another user's, in a folder where only they may replace it",
            name_);

    // One name for each target, so that the next save clears away the draft of one that was killed.
    // It grows only to pass a draft that this user cannot remove.
    path_ =
        target_.parent_path() / fmt::format(".spool-{:x}.tmp", fs::hash_value(target_.filename()));
    while (!create()) {
      if (!clear_away()) path_ += "~";
    }
    if (replaces) take_after(old);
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
    require(owns_path(), "cannot write {}: its draft {} was removed", name_, path_.string());
    check(fsync(descriptor_) == 0 && rename(path_.c_str(), target_.c_str()) == 0);
    // The new name lasts only once the folder is on the disk too. Not every file system can be
    // asked.
    const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
  }

 private:
  /// False if another draft has the name.
  bool create() {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    check(descriptor_ >= 0 || errno == EEXIST);
    if (descriptor_ < 0) return false;
    if (lock()) return true;
    close(descriptor_);
    return false;
  }

  /// Waits for the other draft's writer, and removes what it leaves. False if that is not allowed.
  bool clear_away() {
    const int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    descriptor_ = open(path_.c_str(), O_WRONLY | flags);  // NFS locks only what is open to write
    if (descriptor_ < 0) descriptor_ = open(path_.c_str(), O_RDONLY | flags);
    if (descriptor_ < 0) return errno == ENOENT;
    const bool gone = !lock() || unlink(path_.c_str()) == 0;
    close(descriptor_);
    return gone;
  }

  /// False if whoever held the lock has renamed or removed the draft.
  bool lock() const {
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
    return owns_path();
  }

  /// Takes the old file's group, owner and permissions, as far as this user and file system allow.
  void take_after(const struct stat& old) const {
    if (fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid) == 0)
      std::ignore = fchown(descriptor_, old.st_uid, old.st_gid);
    fchmod(descriptor_, old.st_mode & 07777);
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
  // A write past this limit would kill the process, with SIGXFSZ.
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  rlim_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  require(size <= limit.rlim_cur,
          "cannot write {}: File too large: it has {} bytes, and ulimit -f allows {}",
          path.string(), size, limit.rlim_cur);

  const Draft draft(path);
  for (const std::string_view piece : pieces) draft.append(piece);
  draft.commit();
}

void require_writable(const fs::path& path) { const Draft draft(path); }

}  // namespace spool::data
