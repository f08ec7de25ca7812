#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <spool/data.hpp>

#include "support.hpp"

namespace {

namespace fs = std::filesystem;

constexpr uid_t nobody = 65534;

/// Runs `f` as a user whom permissions bind.
void without_root(const std::function<void()>& f) {
  const uid_t user = geteuid();
  if (user == 0) REQUIRE(seteuid(nobody) == 0);
  CHECK_NOTHROW(f());
  REQUIRE(seteuid(user) == 0);
}

fs::path draft_of(const TemporaryFolder& folder, const fs::path& name) {
  return folder.write(fmt::format(".spool-{:x}.tmp", fs::hash_value(name)), "half");
}

mode_t mode_of(const fs::path& path) { return static_cast<mode_t>(fs::status(path).permissions()); }

/// A child process whose status is what `f` returns, or 1 if it throws.
pid_t start_child(const std::function<int()>& f) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    _exit(f());
  } catch (...) {
    _exit(1);
  }
}

int wait_for(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

constexpr int not_allowed_here = 77;

using Files = std::map<std::string, std::string>;
const std::vector<std::string> model_names{"config", "added", "dropped", "linked", "weights"};
const Files old_model{{"config", "1"}, {"dropped", "1"}, {"linked", "1"}, {"weights", "1111"}};
const Files new_model{{"config", "2"}, {"added", "2"}, {"linked", "2"}, {"weights", "2222"}};

void save_files(const fs::path& folder, const Files& files) {
  data::write_folder(folder, model_names, [&](const fs::path& draft) {
    for (const auto& [name, text] : files) std::ofstream(draft / name) << text;
  });
}

Files model_in(const fs::path& folder) {
  Files files;
  for (const std::string& name : model_names) {
    if (std::ifstream input{folder / name}) input >> files[name];
  }
  return files;
}

/// The old model, with a private file and a link, among a user's other files.
fs::path used_folder(const TemporaryFolder& parent) {
  const fs::path folder = parent / "model";
  fs::create_directories(folder / "runs");
  for (const auto& [name, text] : old_model) parent.write("model/" + name, text);
  fs::rename(folder / "linked", parent / "outside");
  fs::create_symlink("../outside", folder / "linked");
  fs::permissions(folder / "weights", fs::perms{0600});
  parent.write("model/runs/notes", "mine");
  return folder;
}

/// Every name below a folder, with where it leads if it is a link.
std::set<std::string> tree_of(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    names.insert(entry.path().lexically_relative(folder).string() +
                 (entry.is_symlink() ? " -> " + fs::read_symlink(entry).string() : ""));
  }
  return names;
}

void check_tidy(const fs::path& folder) {
  const Files model = model_in(folder);
  CHECK((model == old_model || model == new_model));
  CHECK(tree_of(folder) == std::set<std::string>{"config", model == old_model ? "dropped" : "added",
                                                 "linked -> ../outside", "weights", "runs",
                                                 "runs/notes"});
  CHECK(mode_of(folder / "weights") == 0600);
}

/// Makes this process's hard links fail, as they do on exFAT.
bool forbid_hard_links() {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_linkat, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/// Kills a save of the new model at the system call that changes the folder for the `changes`th
/// time. False if it ended before that.
bool kill_save(const fs::path& folder, int changes, bool has_links) {
  const pid_t child = start_child([&] {
    if (!has_links && !forbid_hard_links()) return not_allowed_here;
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) return not_allowed_here;
    raise(SIGSTOP);
    save_files(folder, new_model);
    return 0;
  });
  std::set<std::string> tree = tree_of(folder.parent_path());
  int status = 0;
  while (WIFSTOPPED(status = wait_for(child))) {
    const auto before = std::exchange(tree, tree_of(folder.parent_path()));
    if (tree != before && --changes == 0) {
      kill(child, SIGKILL);
      wait_for(child);
      return true;
    }
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
  }
  CHECK((status == 0 || WEXITSTATUS(status) == not_allowed_here));
  return false;
}

}  // namespace

TEST_CASE("a name that cannot be written is found before the save") {
  const TemporaryFolder folder;
  CHECK_REFUSED("too long", data::require_writable(folder / std::string(260, 'a')));
  fs::create_symlink("loop", folder / "loop");
  CHECK_REFUSED("symbolic links", data::require_writable(folder / "loop"));
  fs::create_symlink("missing/file", folder / "astray");
  CHECK_REFUSED("No such file", data::require_writable(folder / "astray"));
}

TEST_CASE("a save goes through links that lead to no file yet") {
  const TemporaryFolder folder;
  fs::create_symlink("second", folder / "first");
  fs::create_symlink("file", folder / "second");
  data::write_file(folder / "first", {"new"});
  CHECK(fs::is_symlink(folder / "first"));
  CHECK(fs::file_size(folder / "file") == 3);
}

TEST_CASE("a save clears away a read-only draft that was left behind") {
  without_root([] {
    const TemporaryFolder folder;
    fs::permissions(draft_of(folder, "file"), fs::perms::owner_read);
    data::write_file(folder / "file", {"new"});
    CHECK(folder.files() == 1);
    CHECK(access((folder / "file").c_str(), W_OK) == 0);
  });
}

TEST_CASE("a save respects other users' files" * doctest::skip(geteuid() != 0)) {
  const TemporaryFolder folder;
  fs::permissions(folder / "", fs::perms::all | fs::perms::sticky_bit);
  const fs::path roots = folder.write("root's", "old");
  const fs::path own = folder / "own";
  draft_of(folder, "own");
  without_root([&] {
    CHECK_REFUSED("another user's", data::require_writable(roots));
    data::write_file(own, {"new"});
  });

  fs::permissions(own, fs::perms{0600});
  data::write_file(own, {"newer"});
  struct stat status{};
  REQUIRE(stat(own.c_str(), &status) == 0);
  CHECK(status.st_size == 5);
  CHECK(status.st_uid == nobody);
  CHECK(status.st_mode == (S_IFREG | 0600));
}

TEST_CASE("a read-only file is refused, alone or in a folder") {
  const TemporaryFolder parent;
  const fs::path folder = used_folder(parent);
  fs::permissions(folder / "config", fs::perms{0444});
  CHECK_REFUSED("read-only", data::require_writable(folder / "config"));
  CHECK_REFUSED("read-only", data::write_file(folder / "config", {"new"}));
  CHECK_REFUSED("read-only", data::require_writable_folder(folder, model_names));
  CHECK_REFUSED("read-only", save_files(folder, new_model));
  CHECK(model_in(folder) == old_model);
}

TEST_CASE("a save keeps a file's ACL, and takes none from its folder") {
  // Version 2, and then a tag, permissions and id each: u::rw, u:nobody:rw, g::-, mask::rw, o::-.
  constexpr uint32_t none = UINT32_MAX;
  const std::vector<uint32_t> acl{2,    0x60001, none, 0x60002, nobody, 0x4,
                                  none, 0x60010, none, 0x20,    none};
  const auto set_acl = [&](const fs::path& path, const char* key) {
    return setxattr(path.c_str(), key, acl.data(), 4 * acl.size(), 0) == 0;
  };
  const auto acl_of = [&](const fs::path& path) {
    std::vector<uint32_t> found(acl.size());
    if (getxattr(path.c_str(), "system.posix_acl_access", found.data(), 4 * found.size()) < 0)
      found.clear();
    return found;
  };
  const TemporaryFolder parent;
  const fs::path folder = used_folder(parent);
  if (!set_acl(folder / "weights", "system.posix_acl_access")) SKIP("this file system has no ACLs");
  REQUIRE(set_acl(folder, "system.posix_acl_default"));
  for (const char* name : {"weights", "config"}) data::write_file(folder / name, {"new"});
  save_files(folder, new_model);
  CHECK(acl_of(folder / "weights") == acl);
  CHECK(acl_of(folder / "config").empty());
}

TEST_CASE("a group that cannot be kept gives its access to no other" *
          doctest::skip(geteuid() != 0)) {
  const TemporaryFolder folder;
  fs::permissions(folder / "", fs::perms::all);
  const fs::path file = folder.write("file", "old");
  REQUIRE(chown(file.c_str(), nobody, 54321) == 0);
  fs::permissions(file, fs::perms{0664});
  without_root([&] { data::write_file(file, {"new"}); });
  CHECK(mode_of(file) == 0644);
}

TEST_CASE("a mounted file is found before the save, and a mounted folder is written") {
  const TemporaryFolder parent;
  const fs::path folder = used_folder(parent);
  const int status = wait_for(start_child([&] {
    const auto bind = [](const fs::path& path) {
      return mount(path.c_str(), path.c_str(), nullptr, MS_BIND, nullptr) == 0;
    };
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 || !bind(folder))
      return not_allowed_here;
    save_files(folder, new_model);
    const auto check = [&] { data::require_writable(folder / "config"); };
    return bind(folder / "config") && failure_to_refuse(check, "mount its folder").empty() ? 0 : 1;
  }));
  if (WEXITSTATUS(status) == not_allowed_here) SKIP("this process may not mount");
  CHECK(status == 0);
  CHECK(model_in(folder) == new_model);
}

TEST_CASE("a folder's save replaces its own files, and disturbs nothing else") {
  without_root([] {
    const TemporaryFolder parent;
    const fs::path folder = used_folder(parent);
    fs::create_symlink("model", parent / "link");
    save_files(parent / "link", new_model);
    CHECK(model_in(folder) == new_model);
    check_tidy(folder);

    std::ofstream log(folder / "log");
    fs::remove(folder / "linked");
    fs::permissions(parent / "", fs::perms{0555});
    CHECK(wait_for(start_child([&] {
            fs::current_path(folder);
            save_files(".", old_model);
            return model_in(".") == old_model ? 0 : 1;
          })) == 0);
    CHECK_REFUSED("Permission denied", data::require_writable_folder(parent / "", {"a"}));
    fs::permissions(parent / "", fs::perms{0755});
    log << "line" << std::flush;
    CHECK(fs::file_size(folder / "log") == 4);

    fs::create_symlink("not/yet", parent / "ahead");
    save_files(parent / "ahead/", new_model);
    CHECK(model_in(parent / "not/yet") == new_model);
  });
}

TEST_CASE("a folder's save that fails leaves the old files") {
  const TemporaryFolder parent;
  const fs::path folder = used_folder(parent);
  CHECK_REFUSED("full", data::write_folder(folder, model_names, [](const fs::path& draft) {
                  CHECK((mode_of(draft) & 077) == 0);
                  data::write_file(draft / "config", {"2"});
                  fail("the disk is full");
                }));
  CHECK_REFUSED("among the names", save_files(folder, {{"stray", "2"}}));
  CHECK(model_in(folder) == old_model);
  check_tidy(folder);
  CHECK_REFUSED("cannot make the folder", data::require_writable_folder(folder / "config", {}));
  fs::create_symlink("config", folder / "added");
  CHECK_REFUSED("are one file", data::require_writable_folder(folder, model_names));
}

TEST_CASE("a kill at any step of a folder's save leaves the old files or the new") {
  for (const bool has_links : {true, false}) {
    bool killed = true;
    for (int changes = 1; killed; ++changes) {
      CAPTURE(has_links);
      CAPTURE(changes);
      const TemporaryFolder parent;
      const fs::path folder = used_folder(parent);
      killed = kill_save(folder, changes, has_links);
      const Files left = model_in(folder);
      const bool is_whole = left == old_model || left == new_model;
      CHECK((is_whole || (!has_links && !left.contains("weights"))));
      data::require_writable_folder(folder, model_names);
      check_tidy(folder);
      CHECK(std::ranges::includes(model_in(folder), left));
    }
  }
}

TEST_CASE("saves that race for a folder leave one whole set") {
  for (int round = 0; round < 10; ++round) {
    const TemporaryFolder parent;
    const fs::path folder = round % 2 == 0 ? used_folder(parent) : parent / "new/model";
    std::vector<pid_t> children;
    for (const Files& files : {old_model, new_model, old_model}) {
      children.push_back(start_child([&] {
        save_files(folder, files);
        return 0;
      }));
    }
    for (const pid_t child : children) CHECK(wait_for(child) == 0);
    CHECK((model_in(folder) == old_model || model_in(folder) == new_model));
  }
}
