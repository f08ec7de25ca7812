#include "common/command_line.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <spool/autograd/error.hpp>
#include <spool/autograd/runtime.hpp>
#include <spool/data/text.hpp>

#include "common/outputs.hpp"

namespace examples {
namespace {

/// CLI::Range would take NaN, read 010 as octal and clamp a number that overflows.
template <class T>
void add_number(CLI::App& app, const std::string& name, T& value, T low, T high,
                const std::string& help) {
  const auto parse = [=, &value](const std::string& text) {
    const char* const last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value);
    if (error != std::errc() || end != last || !(value >= low && value <= high)) {
      throw CLI::ValidationError(
          name, fmt::format("expected a {}number from {} to {}, got \"{}\"",
                            std::is_integral_v<T> ? "whole " : "", low, high, text));
    }
  };
  app.add_option_function<std::string>(name, parse, help)
      ->type_name("N")
      ->default_str(value >= low ? fmt::format("{}", value) : "");
}

const CLI::Validator not_empty(
    [](const std::string& text) { return text.empty() ? "it is empty" : ""; }, "");

}  // namespace

Command& Command::text(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->capture_default_str()->check(not_empty);
  return *this;
}

Command& Command::required(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->required()->check(not_empty);
  return *this;
}

Command& Command::texts(const std::string& name, std::vector<std::string>& values,
                        const std::string& help) {
  // An option that takes "extra" arguments splits [a,b] in two, so this one expects them all.
  constexpr int all = CLI::detail::expected_max_vector_size;
  const CLI::callback_t keep = [&values](const CLI::results_t& given) {
    values = given;
    return true;
  };
  app_->add_option(name, keep, help)
      ->type_name("TEXT")
      ->expected(all, all)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return *this;
}

Command& Command::choice(const std::string& name, std::string& value,
                         const std::vector<std::string>& choices, const std::string& help) {
  app_->add_option(name, value, help)
      ->capture_default_str()
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
  return *this;
}

Command& Command::number(const std::string& name, int64_t& value, int64_t low, int64_t high,
                         const std::string& help) {
  add_number(*app_, name, value, low, high, help);
  return *this;
}

Command& Command::real(const std::string& name, double& value, double low, double high,
                       const std::string& help) {
  add_number(*app_, name, value, low, high, help);
  return *this;
}

Command& Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
  return *this;
}

Command& Command::precision() {
  const auto set = [](const std::string& name) {
    using enum spool::Precision;
    spool::set_float32_matmul_precision(name == "medium" ? Medium
                                        : name == "high" ? High
                                                         : Highest);
  };
  app_->add_option_function<std::string>(
          "--precision", set, "Below highest, large products use bfloat16 where that is faster")
      ->default_str("highest")
      ->transform(
          CLI::IsMember(std::vector<std::string>{"highest", "high", "medium"}, CLI::ignore_case));
  return *this;
}

void Command::fall_back(const std::string& name, const std::string& text) {
  CLI::Option* const option = app_->get_option(name);
  if (option->count() == 0) option->add_result(text)->run_callback();
}

Program::Program(const std::string& name, const std::string& about)
    : app_(std::make_unique<CLI::App>(about, name)) {}

Program::~Program() = default;

Command Program::command(const std::string& name, const std::string& about,
                         std::function<void()> action) {
  CLI::App* app =
      name.empty() ? app_.get() : app_->require_subcommand(1)->add_subcommand(name, about);
  app->callback(std::move(action));
  return Command(*app);
}

int Program::run(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past `ulimit -f` fails, and is reported
  try {
    // The next file to be opened would take its place, and get all that is printed.
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0) throw std::runtime_error("standard output is closed");
    for (const int stream : {STDIN_FILENO, STDERR_FILENO}) {
      if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_WRONLY);
    }
    app_->failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
      return spool::data::printable(error.what()) + "\nRun with --help for more information.\n";
    });
    try {
      app_->parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (app_->exit(error) != 0) return 2;
    }
    flush_output();
    return 0;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    // spool's own errors are safe for a terminal already, and may have several lines.
    const std::string message = dynamic_cast<const spool::Error*>(&error) != nullptr ? error.what()
                                : dynamic_cast<const std::bad_alloc*>(&error) != nullptr
                                    ? "out of memory"
                                    : spool::data::printable(error.what());
    std::fprintf(stderr, "%s: %s\n", app_->get_name().c_str(), message.c_str());
    return dynamic_cast<const Interrupted*>(&error) != nullptr ? 130 : 1;
  }
}

}  // namespace examples
