#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace spool::data {

/// Opens a file to read its bytes, or throws an Error that says why it cannot be.
std::ifstream open_file(const std::filesystem::path& path);

/// Writes `pieces` one after another. The new file takes the old one's place only once it is whole
/// and on the disk, so a kill or a full disk leaves the old one as it was. A read-only file is
/// refused, and nobody gains access that the old file did not give.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces);

/// Throws now if `write_file` could not create this file, so that a long run does not find out
/// last.
void require_writable(const std::filesystem::path& path);

/// Replaces a set of files in a folder, all at once. `fill` writes the new ones into the draft
/// folder that it is given. Those of `names` that it does not write are removed, and other files
/// stay. A kill leaves the old set or the new one, and two saves take turns. Each file keeps its
/// access and its link, as with `write_file`.
void write_folder(const std::filesystem::path& folder, const std::vector<std::string>& names,
                  const std::function<void(const std::filesystem::path& draft)>& fill);

/// Throws now if `write_folder` could not do so. It makes the folder, and tidies up after a save
/// that was killed.
void require_writable_folder(const std::filesystem::path& folder,
                             const std::vector<std::string>& names);

}  // namespace spool::data
