#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "common/ownership.hpp"

namespace examples {

/// The absolute path that a write to `path` would reach, through any links.
std::filesystem::path destination(const std::filesystem::path& path);

struct Output {
  /// The option that named it, such as "--out".
  std::string option;
  /// Empty if it was not asked for.
  std::string path;
  Purpose purpose;
};

inline constexpr const char* overwrite_help = "Replace files that spool did not write";

/// Every program asks this before its work. It throws if an output is an input or another output,
/// if it could not be written, or, unless `overwrite`, if it holds something that is not spool's.
void claim_outputs(const std::vector<std::string>& inputs, const std::vector<Output>& outputs,
                   bool overwrite);

/// Throws if standard output goes to this file, which would then be read for ever.
void require_not_standard_output(const std::string& input);

/// A line on standard error, made safe for a terminal. If that cannot take it, it is lost.
void note(std::string_view text);

/// JSON that is safe for a terminal.
std::string json_line(const nlohmann::ordered_json& object);

/// `read()`, with a message that names the file if memory runs out.
void reading(const std::string& path, const std::function<void()>& read);

/// Throws if anything that was printed could not be written.
void flush_output();

}  // namespace examples
