#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace examples {

/// One command's options. They wrap CLI11, which is so slow to compile that only one file sees it.
/// Each option's present value is its default, or if it is too low, stands for none, and names
/// without dashes are positional.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(&app) {}

  Command& text(const std::string& name, std::string& value, const std::string& help);
  Command& required(const std::string& name, std::string& value, const std::string& help);
  Command& texts(const std::string& name, std::vector<std::string>& values,
                 const std::string& help);
  Command& choice(const std::string& name, std::string& value,
                  const std::vector<std::string>& choices, const std::string& help);
  Command& number(const std::string& name, int64_t& value, int64_t low, int64_t high,
                  const std::string& help);
  Command& real(const std::string& name, double& value, double low, double high,
                const std::string& help);
  Command& flag(const std::string& name, bool& value, const std::string& help);
  /// `--precision`, which sets that of Float32 products as it is parsed.
  Command& precision();

  /// Once the arguments are parsed: sets that option from `text`, unless they gave it.
  void fall_back(const std::string& name, const std::string& text);

 private:
  CLI::App* app_;
};

/// Ends the program with the status of one that Ctrl-C stopped.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Program {
 public:
  Program(const std::string& name, const std::string& about);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Adds a command that runs `action`. With an empty name, that is the program's only action.
  Command command(const std::string& name, const std::string& about, std::function<void()> action);

  /// Parses the arguments, runs the command, and returns the exit status. An error is printed.
  int run(int argc, char** argv);

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace examples
