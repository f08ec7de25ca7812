#pragma once

#include <filesystem>
#include <ostream>

#include "spool/autograd.hpp"

namespace spool::data {

/// `check_state_dict`, after a check that `given` is of the "version" that `own` is.
void check_versioned_state(std::string_view owner, const TensorDict& own, const TensorDict& given);
/// An entry that must not be negative.
int64_t stored_count(const TensorDict& state, const std::string& key);

/// Leaves at most that many bytes in a file, and returns how many. A pipe or no file has none.
int64_t cut_file(const std::filesystem::path& path, int64_t bytes);
void require_written(const std::ostream& file, const std::filesystem::path& path);

}  // namespace spool::data
