// No system call replaces several files, and swapping the folder itself fails at a mount point and
// strands every process that is in it. So for the length of a save, the names lead through one
// link, and one rename turns them all:
//
//   NAME -> .spool-save/current/NAME
//   .spool-save/current -> old, and then new
//   .spool-save/old/NAME     a second name for the old file
//   .spool-save/new/NAME     the new file
//   .spool-save/links/NAME   a copy of NAME, if that was the user's own link
//
// Then the files take the links' places. No step but that one rename changes what a reader sees.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "files/draft.hpp"
#include "spool/autograd/error.hpp"
#include "spool/data/files.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

constexpr const char* save_folder_name = ".spool-save";

/// Unlike fs::exists, it counts a link that leads nowhere.
bool name_is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

/// The smallest file comes first. Empty if there is no such folder.
std::vector<std::string> names_by_size(const fs::path& folder) {
  if (!fs::exists(folder)) return {};
  std::multimap<uintmax_t, std::string> sorted;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    sorted.emplace(entry.is_regular_file() ? entry.file_size() : 0, entry.path().filename());
  std::vector<std::string> names;
  for (const auto& [size, name] : sorted) names.push_back(name);
  return names;
}

/// Gives `path` the access of `old`, unless that is empty, and puts it on the disk.
void seal_like(const fs::path& path, const fs::path& old) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor >= 0) take_access(descriptor, old);
  const std::error_code error(descriptor >= 0 && fsync(descriptor) == 0 ? 0 : errno,
                              std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (error && error != std::errc::invalid_argument) throw fs::filesystem_error("", path, error);
}

bool anyone_can_reach(const fs::path& file) {
  for (fs::path folder = fs::weakly_canonical(file); folder.has_relative_path();) {
    folder = folder.parent_path();
    if ((fs::status(folder).permissions() & fs::perms::others_exec) == fs::perms::none)
      return false;
  }
  return true;
}

void copy_over(const fs::path& source, const fs::path& target) {
  std::ifstream input = open_file(source);
  const FileDraft draft(target);
  std::string buffer(size_t{1} << 20, '\0');
  while (input.read(buffer.data(), std::ssize(buffer)).gcount() > 0)
    draft.append({buffer.data(), static_cast<size_t>(input.gcount())});
  require(!input.bad(), "cannot read {}", source.string());
  draft.commit();
}

/// Makes a folder and its parents, so that they outlast a loss of power.
void make_lasting_folder(const fs::path& folder) {
  if (fs::is_directory(folder)) return;
  const fs::path path = through_links(folder);
  make_lasting_folder(path.parent_path());
  fs::create_directory(path);
  sync_names(path.parent_path());
}

void make_open_folder(const fs::path& folder) {
  try {
    make_lasting_folder(fs::absolute(folder));
  } catch (const fs::filesystem_error& error) {
    fail("cannot make the folder {}: {}", folder.string(), error.code().message());
  }
  if (faccessat(AT_FDCWD, folder.c_str(), R_OK | W_OK | X_OK, AT_EACCESS) != 0)
    throw fs::filesystem_error("", {errno, std::generic_category()});
}

/// One save, which has the folder to itself.
class FolderSave {
 public:
  FolderSave(const fs::path& folder, const std::vector<std::string>& names)
      : folder_(folder), names_(names), lock_(work_.string() + ".lock") {
    fchmod(lock_.descriptor(), 0666);  // so that other users can wait for it too
    settle();
    check_names();
  }
  FolderSave(const FolderSave&) = delete;
  FolderSave& operator=(const FolderSave&) = delete;
  ~FolderSave() {
    try {
      settle();
    } catch (const std::exception&) {  // the next save tries again, and reports it
    }
  }

  /// Gives the folder for the new files, which is private until they have their permissions.
  const fs::path& begin() const {
    for (const fs::path& path : {work_, old_, links_, new_}) fs::create_directory(path);
    for (const fs::path& path : {work_, old_, links_}) share(path);
    std::error_code no_permissions_here;
    fs::permissions(new_, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                    no_permissions_here);
    return new_;
  }

  void commit() const {
    seal_new_files();
    lock_.require_held();
    for (const std::string& name : names_) {
      if (fs::is_symlink(folder_ / name)) fs::copy_symlink(folder_ / name, links_ / name);
    }
    sync_names(links_);
    if (link_old_files()) {
      turn_links();
    } else {
      move_old_files_out();
    }
    settle();
  }

 private:
  void check_names() const {
    std::map<fs::path, std::string> by_target;
    for (const std::string& name : names_) {
      require(name.find('/') == std::string::npos && !name.starts_with(".spool-"),
              "write_folder: \"{}\" is not a plain file name", name);
      require_writable(folder_ / name);
      const auto [first, is_new] =
          by_target.emplace(fs::weakly_canonical(through_links(folder_ / name)), name);
      require(is_new, "cannot write the folder {}: {} and {} are one file; remove the link",
              folder_.string(), first->second, name);
    }
  }

  /// Whoever can read the folder must get through, and whoever can write it may have to tidy up.
  void share(const fs::path& path) const {
    seal_like(path, folder_);
    std::error_code no_permissions_here;
    fs::permissions(path, fs::perms{0755}, fs::perm_options::add, no_permissions_here);
  }

  void seal_new_files() const {
    for (const std::string& name : names_by_size(new_)) {
      require(std::ranges::find(names_, name) != names_.end() &&
                  fs::is_regular_file(fs::symlink_status(new_ / name)),
              "write_folder: {} was written, but is not a file among the names given", name);
      // A link's file may be guarded by nothing but the folder that it is in.
      const bool is_guarded =
          fs::is_symlink(folder_ / name) && !anyone_can_reach(through_links(folder_ / name));
      if (is_guarded) chmod((new_ / name).c_str(), 0600);
      seal_like(new_ / name, is_guarded ? fs::path() : folder_ / name);
    }
    share(new_);
  }

  /// False if the file system lacks symbolic or hard links.
  bool link_old_files() const {
    if (symlink("old", current_.c_str()) != 0) return lacks_links();
    for (const std::string& name : names_) {
      const fs::path path = folder_ / name;
      if (fs::is_symlink(path)) {
        fs::create_symlink("../.." / fs::read_symlink(path), old_ / name);
      } else if (fs::exists(path) &&
                 linkat(AT_FDCWD, path.c_str(), AT_FDCWD, (old_ / name).c_str(), 0) != 0) {
        return lacks_links();
      }
    }
    return true;
  }

  /// False, or throws if errno tells of a fault instead.
  bool lacks_links() const {
    const int error = errno;
    if (error == ENOSPC || error == EDQUOT)
      throw fs::filesystem_error("", work_, {error, std::generic_category()});
    return false;
  }

  void turn_links() const {
    for (const fs::path& path : {old_, work_, folder_}) sync_names(path);
    for (const std::string& name : names_) {
      if (name_is_taken(old_ / name) || name_is_taken(new_ / name))
        place_link(passage(name), folder_ / name);
    }
    sync_names(folder_);
    place_link("new", current_);
  }

  /// Without links, the folder is incomplete for a moment, but never mixed. The largest file, which
  /// no reader can do without, leaves first and comes last.
  void move_old_files_out() const {
    fs::remove(current_);
    for (const std::string& name : names_by_size(old_)) fs::remove(old_ / name);
    for (const fs::path& path : {work_, folder_}) sync_names(path);
    std::multimap<uintmax_t, std::string, std::greater<>> by_size;
    for (const std::string& name : names_) {
      if (name_is_taken(folder_ / name))
        by_size.emplace(fs::exists(folder_ / name) ? fs::file_size(folder_ / name) : 0, name);
    }
    for (const auto& [size, name] : by_size) fs::rename(folder_ / name, old_ / name);
    for (const fs::path& path : {old_, folder_}) sync_names(path);
    fs::rename(new_, current_);
  }

  /// Ends a save from wherever it stopped: with the new files if they are current, or else the old.
  void settle() const {
    if (!name_is_taken(work_)) return;
    lock_.require_held();
    require(fs::is_directory(fs::symlink_status(work_)),
            "cannot write the folder {}: {} is in the way; move it", folder_.string(),
            work_.string());
    sync_names(work_);
    const bool is_new =
        fs::is_symlink(current_) ? fs::read_symlink(current_) == "new" : fs::exists(current_);
    const fs::path& source = is_new ? current_ : old_;
    for (const std::string& name : names_by_size(source)) {
      if (name_is_taken(folder_ / name) && !is_passage(name)) continue;
      const bool was_link = fs::is_symlink(links_ / name);
      if (was_link && is_new) copy_over(source / name, folder_ / fs::read_symlink(links_ / name));
      fs::rename((was_link ? links_ : source) / name, folder_ / name);
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      if (is_passage(entry.path().filename())) fs::remove(entry);
    }
    sync_names(folder_);
    // First, because old files that outlived `current` would be put back.
    fs::remove_all(old_);
    sync_names(work_);
    fs::remove_all(work_);
  }

  static fs::path passage(const fs::path& name) { return save_folder_name / ("current" / name); }

  bool is_passage(const fs::path& name) const {
    std::error_code not_a_link;
    return fs::read_symlink(folder_ / name, not_a_link) == passage(name);
  }

  void place_link(const fs::path& target, const fs::path& path) const {
    fs::create_symlink(target, work_ / "next");
    fs::rename(work_ / "next", path);
  }

  fs::path folder_;
  fs::path work_ = folder_ / save_folder_name;
  fs::path current_ = work_ / "current";
  fs::path old_ = work_ / "old";
  fs::path new_ = work_ / "new";
  fs::path links_ = work_ / "links";
  std::vector<std::string> names_;
  /// Never committed. It is a file because NFS locks a folder on one machine only.
  FileDraft lock_;
};

[[noreturn]] void fail_folder(const fs::path& folder, const fs::filesystem_error& error) {
  fail("cannot write the folder {}: {}{}", folder.string(),
       error.path1().empty() ? "" : error.path1().string() + ": ", error.code().message());
}

}  // namespace

void write_folder(const fs::path& folder, const std::vector<std::string>& names,
                  const std::function<void(const fs::path& draft)>& fill) try {
  make_open_folder(folder);
  const FolderSave save(folder, names);
  fill(save.begin());
  save.commit();
} catch (const fs::filesystem_error& error) {
  fail_folder(folder, error);
}

void require_writable_folder(const fs::path& folder, const std::vector<std::string>& names) try {
  make_open_folder(folder);
  FolderSave(folder, names).begin();
} catch (const fs::filesystem_error& error) {
  fail_folder(folder, error);
}

}  // namespace spool::data
