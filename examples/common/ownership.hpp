#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace examples {

/// What a program writes a path for.
enum class Purpose : uint8_t {
  Model,
  ModelFolder,
  Checkpoint,
  Log,
  Events,
  Report,
  TapePage,
  Graph,
  Trace
};

/// Such as "a model".
const char* noun_for(Purpose purpose);

/// Whether what is at `path` is what spool writes for that purpose. It goes by the contents.
bool was_written_by_spool(const std::filesystem::path& path, Purpose purpose);

/// Whether writing there for that purpose would lose nothing but spool's own earlier output.
bool may_replace(const std::filesystem::path& path, Purpose purpose);

/// The names of all the files that a model's folder may have.
std::vector<std::string> model_folder_files();

}  // namespace examples
