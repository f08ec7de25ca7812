#include <sys/stat.h>
#include <unistd.h>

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

  fs::permissions(own, fs::perms::owner_read);
  data::write_file(own, {"newer"});
  struct stat status{};
  REQUIRE(stat(own.c_str(), &status) == 0);
  CHECK(status.st_size == 5);
  CHECK(status.st_uid == nobody);
  CHECK(status.st_mode == (S_IFREG | S_IRUSR));
}
