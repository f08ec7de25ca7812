#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace spool::data {

/// Where a chain of links ends, whether or not a file is there yet.
std::filesystem::path through_links(std::filesystem::path path);

/// Puts a folder's names on the disk, where its file system can be asked to.
void sync_names(const std::filesystem::path& folder);

/// Gives an open file the group, ACL, permissions and owner of `old`, if that exists. What cannot
/// be kept narrows access, and never widens it.
void take_access(int descriptor, const std::filesystem::path& old);

/// A file beside its target, which is removed unless it takes the target's place. A target has one
/// draft at a time: the next waits.
class FileDraft {
 public:
  /// Throws if the target may not be replaced.
  explicit FileDraft(const std::filesystem::path& target);
  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;
  ~FileDraft();

  int descriptor() const { return descriptor_; }
  void append(std::string_view bytes) const;
  /// Throws if something has removed the draft.
  void require_held() const;
  void commit() const;

 private:
  void require_replaceable() const;
  bool create(bool is_private);
  bool clear_away();
  bool lock() const;
  bool owns_path() const;
  void check(bool succeeded) const;

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace spool::data
