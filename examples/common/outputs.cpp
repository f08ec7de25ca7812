#include "common/outputs.hpp"

#include <cerrno>
#include <cstdio>
#include <spool/autograd/error.hpp>
#include <spool/data/files.hpp>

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

void require_writable(const std::vector<std::string>& outputs) {
  for (const std::string& output : outputs) {
    if (!output.empty()) data::require_writable(output);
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
