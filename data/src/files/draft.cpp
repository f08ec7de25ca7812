#include "files/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>
#include <tuple>

#include "spool/autograd/error.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

/// In a sticky folder, such as /tmp, only a file's owner or the folder's may replace it.
bool sticky_bit_allows(uid_t owner, const fs::path& folder_path) {
  struct stat folder{};
  const uid_t user = geteuid();
  return user == 0 || user == owner || stat(folder_path.c_str(), &folder) != 0 ||
         user == folder.st_uid || (folder.st_mode & S_ISVTX) == 0;
}

/// Empty if unknown. Device numbers cannot tell a bind mount from its surroundings.
std::string mount_id_of(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) return "";
  std::ifstream info(fmt::format("/proc/self/fdinfo/{}", descriptor));
  std::string line;
  while (std::getline(info, line) && !line.starts_with("mnt_id:")) {
  }
  close(descriptor);
  return info ? line : "";
}

bool is_mounted_file(const fs::path& path) {
  const std::string own = mount_id_of(path);
  return !own.empty() && own != mount_id_of(path.parent_path());
}

bool is_append_only(const fs::path& path) {
  struct statx status{};
  return statx(AT_FDCWD, path.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_APPEND) != 0;
}

}  // namespace

fs::path through_links(fs::path path) {
  constexpr int most_links = 40;  // as in Linux, which then reports the loop
  for (int links = 0; links < most_links && fs::is_symlink(path); ++links)
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

void sync_names(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  require(error != EIO && error != ENOSPC && error != EDQUOT, "cannot write the folder {}: {}",
          folder.string(), std::generic_category().message(error));
}

void take_access(int descriptor, const fs::path& old) {
  struct stat status{};
  if (stat(old.c_str(), &status) != 0) return;
  constexpr const char* acl_key = "system.posix_acl_access";
  const auto lacks_acl = [] { return errno == ENODATA || errno == ENOTSUP; };
  const bool keeps_group = fchown(descriptor, static_cast<uid_t>(-1), status.st_gid) == 0;

  mode_t mode = status.st_mode & (S_ISDIR(status.st_mode) ? 03777 : 0777);
  std::string acl(size_t{1} << 16, '\0');  // the most that an attribute holds
  const ssize_t size = getxattr(old.c_str(), acl_key, acl.data(), acl.size());
  // The new file may have an ACL from its folder, which the old one did not have.
  const bool keeps_acl =
      size >= 0 ? keeps_group && fsetxattr(descriptor, acl_key, acl.data(), size, 0) == 0
                : lacks_acl() && (fremovexattr(descriptor, acl_key) == 0 || lacks_acl());
  if (!keeps_acl) {
    mode &= ~077U;
  } else if (!keeps_group) {
    // People move between "group" and "others", so each gets only what both had.
    const mode_t shared = mode & (mode >> 3) & 07;
    mode = (mode & ~077U) | (shared << 3) | shared;
  }
  fchmod(descriptor, mode);
  std::ignore = fchown(descriptor, status.st_uid, static_cast<gid_t>(-1));
}

FileDraft::FileDraft(const fs::path& target) : name_(target.string()) {
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  check(replaces || errno == ENOENT);
  require(!replaces || S_ISREG(old.st_mode), "cannot write {}: it is {}", name_,
          S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  require(target.has_filename(), "cannot write \"{}\": that names no file", name_);
  target_ = through_links(fs::absolute(target));
  require_replaceable();

  // One name for each target, so that the next save clears away the draft of one that was killed.
  // It grows only to pass a draft that this user cannot remove.
  path_ =
      target_.parent_path() / fmt::format(".spool-{:x}.tmp", fs::hash_value(target_.filename()));
  while (!create(replaces)) {
    if (!clear_away()) path_ += "~";
  }
  take_access(descriptor_, target_);
}

FileDraft::~FileDraft() {
  if (owns_path()) unlink(path_.c_str());
  close(descriptor_);
}

void FileDraft::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    check(written >= 0 || errno == EINTR);
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void FileDraft::require_held() const {
  require(owns_path(), "cannot write {}: its draft {} was removed", name_, path_.string());
}

void FileDraft::commit() const {
  require_held();
  check(fsync(descriptor_) == 0 && rename(path_.c_str(), target_.c_str()) == 0);
  sync_names(target_.parent_path());
}

/// A rename pays no heed to the file's own permissions, and meets the other obstacles too late.
void FileDraft::require_replaceable() const {
  require(!is_append_only(target_) && !is_append_only(target_.parent_path()),
          "cannot write {}: it or its folder is append-only; use chattr -a, or another name",
          name_);
  struct stat old{};
  if (stat(target_.c_str(), &old) != 0) return;
  require(sticky_bit_allows(old.st_uid, target_.parent_path()),
          "cannot write {}: it is another user's, in a folder where only they may replace it",
          name_);
  require(!is_mounted_file(target_),
          "cannot write {}: it is a mounted file, which cannot be replaced whole; mount its folder "
          "instead",
          name_);
  require((old.st_mode & 0222) != 0 &&
              (faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) == 0 || errno == ENOENT),
          "cannot write {}: it is read-only; make it writable, or use another name", name_);
}

/// False if another draft has the name. Whoever opens a draft can read on after a chmod, so one
/// that replaces a file starts private.
bool FileDraft::create(bool is_private) {
  descriptor_ =
      open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666);
  check(descriptor_ >= 0 || errno == EEXIST);
  if (descriptor_ < 0) return false;
  if (lock()) return true;
  close(descriptor_);
  return false;
}

/// Waits for the other draft's writer, and removes what it leaves. False if that is not allowed.
bool FileDraft::clear_away() {
  const int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  descriptor_ = open(path_.c_str(), O_WRONLY | flags);  // NFS locks only what is open to write
  if (descriptor_ < 0) descriptor_ = open(path_.c_str(), O_RDONLY | flags);
  if (descriptor_ < 0) return errno == ENOENT;
  const bool gone = !lock() || unlink(path_.c_str()) == 0;
  close(descriptor_);
  return gone;
}

/// False if whoever held the lock has renamed or removed the draft.
bool FileDraft::lock() const {
  while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
  return owns_path();
}

bool FileDraft::owns_path() const {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor_, &opened) == 0 && lstat(path_.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

void FileDraft::check(bool succeeded) const {
  if (!succeeded) fail("cannot write {}: {}", name_, std::generic_category().message(errno));
}

}  // namespace spool::data
