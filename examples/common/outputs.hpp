#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace examples {

/// The absolute path that a write to `path` would reach, through any links.
std::filesystem::path destination(const std::filesystem::path& path);

/// Throws if an output is an input or another output, under any name. Empty paths are passed over.
void require_separate(std::vector<std::string> inputs, const std::vector<std::string>& outputs);

/// Throws now if one of these files could not be saved later. Empty paths are passed over.
void require_writable(const std::vector<std::string>& outputs);

/// Throws if standard output goes to this file, which would then be read for ever.
void require_not_standard_output(const std::string& input);

/// Throws if anything that was printed could not be written.
void flush_output();

}  // namespace examples
