#include "common/outputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <spool/autograd/error.hpp>
#include <spool/data/files.hpp>
#include <spool/data/text.hpp>

namespace examples {

using namespace spool;
namespace fs = std::filesystem;

fs::path destination(const fs::path& path) {
  constexpr int max_links = 40;
  std::error_code error;
  fs::path reached = fs::absolute(path);
  // weakly_canonical stops at a link whose target is not there yet.
  for (int links = 0; links < max_links && fs::is_symlink(reached, error); ++links)
    reached = reached.parent_path() / fs::read_symlink(reached);
  const fs::path real = fs::weakly_canonical(reached, error);
  return error ? reached : real;
}

namespace {

void require_separate(std::vector<std::string> inputs, const std::vector<std::string>& outputs) {
  std::erase(inputs, "");
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    for (const std::string& taken : inputs) {
      std::error_code error;
      const bool same =
          fs::is_regular_file(output, error)
              ? fs::equivalent(output, taken, error)
              : !fs::exists(output, error) && destination(output) == destination(taken);
      require(!same, "{} is given twice; each output needs a file of its own", output);
    }
    inputs.push_back(output);
  }
}

/// Such a log is appended to. The stream must append too, or the two would write over each other.
bool joins_standard_stream(const std::string& log) {
  bool joins = false;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    std::error_code error;
    if (!fs::equivalent(log, fmt::format("/dev/fd/{}", stream), error)) continue;
    fcntl(stream, F_SETFL, fcntl(stream, F_GETFL) | O_APPEND);
    joins = true;
  }
  return joins;
}

void require_writable(const std::string& path, Purpose purpose) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  if (purpose == Purpose::ModelFolder) {
    data::require_writable_folder(path, model_folder_files());
  } else if (purpose == Purpose::Events) {
    require(!fs::exists(status) || fs::is_directory(status), "cannot write {}: it is not a folder",
            path);
  } else if (purpose == Purpose::Log && fs::exists(status) && !fs::is_directory(status)) {
    // It is written in place, and may be a pipe.
    require((status.permissions() & fs::perms::owner_write) != fs::perms::none,
            "cannot write {}: it is read-only", path);
  } else {
    data::require_writable(path);
  }
}

}  // namespace

void claim_outputs(const std::vector<std::string>& inputs, const std::vector<Output>& outputs,
                   bool overwrite) {
  std::vector<std::string> files;
  for (const auto& [option, path, purpose] : outputs) {
    if (purpose == Purpose::ModelFolder && !path.empty()) {
      for (const std::string& name : model_folder_files())
        files.push_back(fmt::format("{}/{}", path, name));
    } else {
      files.push_back(path);
    }
  }
  require_separate(inputs, files);
  for (const auto& [option, path, purpose] : outputs) {
    if (path.empty() || (purpose == Purpose::Log && joins_standard_stream(path))) continue;
    require_writable(path, purpose);  // first, since it tidies a folder whose save was killed
    require(overwrite || may_replace(path, purpose),
            "{} is not {} that spool wrote, or was damaged or added to, and would be lost. Give {} "
            "another "
            "path, or add --overwrite",
            path, noun_for(purpose), option);
  }
}

void note(std::string_view text) { std::fputs((data::printable(text) + "\n").c_str(), stderr); }

std::string json_line(const nlohmann::ordered_json& object) {
  const std::string line = object.dump();
  return object.dump(-1, ' ', /*ensure_ascii=*/data::printable(line) != line);
}

void reading(const std::string& path, const std::function<void()>& read) {
  try {
    read();
  } catch (const std::bad_alloc&) {
    fail("cannot read {}: out of memory", path);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("out of memory") == std::string_view::npos) throw;
    fail("cannot read {}: {}", path, error.what());
  }
}

void require_not_standard_output(const std::string& input) {
  std::error_code error;
  require(!fs::is_regular_file(input, error) || !fs::equivalent(input, "/dev/stdout", error),
          "{} is both the input and the output; write to another file", input);
}

void flush_output() {
  if (std::fflush(stdout) != 0)
    fail("cannot write the output: {}", std::generic_category().message(errno));
  require(std::ferror(stdout) == 0, "cannot write the output");
}

}  // namespace examples
