#pragma once

#include <filesystem>
#include <ostream>

#include "spool/autograd.hpp"

namespace spool::data {

/// `check_state_dict`, after a check that `given` is of no later "version" than `own`.
void check_versioned_state(std::string_view owner, const TensorDict& own, const TensorDict& given);
/// An entry that must not be negative.
int64_t stored_count(const TensorDict& state, const std::string& key);

/// A pipe has none. Nor has the file that standard output or error goes to, which is not a log's
/// own.
int64_t own_size(const std::filesystem::path& path);
/// Leaves at most that many of its own bytes in a file.
void cut_file(const std::filesystem::path& path, int64_t bytes);
/// Up to `count` bytes from `start` on.
std::string bytes_at(const std::filesystem::path& path, int64_t start, int64_t count);
/// Puts a file on the disk, before a checkpoint that records its length gets there.
void sync_file(const std::filesystem::path& path);
void require_written(const std::ostream& file, const std::filesystem::path& path);

}  // namespace spool::data
