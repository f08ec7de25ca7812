#include "spool/autograd/error.hpp"
#include "spool/data/files.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

/// A folder of new files inside their destination. It goes away, whether or not they were moved in.
struct Staging {
  explicit Staging(const fs::path& folder) : path(folder / ".spool-new") {
    fs::create_directories(path);
  }
  Staging(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  fs::path path;
};

}  // namespace

void write_folder(const fs::path& folder, const std::vector<std::string>& names,
                  const std::function<void(const fs::path& draft)>& fill) try {
  require_writable_folder(folder, names);
  const Staging staging(folder);
  fill(staging.path);
  for (const std::string& name : names) {
    if (fs::exists(staging.path / name)) {
      fs::rename(staging.path / name, folder / name);
    } else {
      fs::remove(folder / name);
    }
  }
} catch (const fs::filesystem_error& error) {
  fail("cannot write the folder {}: {}", folder.string(), error.code().message());
}

void require_writable_folder(const fs::path& folder, const std::vector<std::string>& names) {
  std::error_code error;
  fs::create_directories(folder, error);
  require(!error, "cannot make the folder {}: {}", folder.string(), error.message());
  for (const std::string& name : names) require_writable(folder / name);
}

}  // namespace spool::data
