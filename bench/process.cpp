#include "process.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <spool/data/text.hpp>

namespace bench {

using namespace spool;

Process::Process(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
          "cannot make a socket pair");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  if (posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ) != 0) id_ = -1;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  channel_ = fdopen(ends[0], "r");
}

Process::~Process() {
  std::fclose(channel_);
  if (id_ < 0) return;
  kill(id_, SIGCONT);
  waitpid(id_, nullptr, 0);
}

std::optional<double> Process::try_ask(const std::string& request) {
  if (id_ < 0) return std::nullopt;
  const std::string line = request + "\n";
  kill(id_, SIGCONT);
  send(fileno(channel_), line.data(), line.size(), MSG_NOSIGNAL);
  double answer = 0;
  if (std::fscanf(channel_, "%lf", &answer) != 1) return std::nullopt;
  kill(id_, SIGSTOP);  // or its idle threads would spin through the other side's turn
  return answer;
}

double Process::ask(const std::string& request) {
  const std::optional<double> answer = try_ask(request);
  require(answer.has_value(), "the other side did not answer \"{}\"", request);
  return *answer;
}

Handout::Handout(const TensorDict& tensors, const data::Metadata& metadata)
    : path_(std::filesystem::temp_directory_path() / "spool-bench-XXXXXX") {
  close(mkstemp(path_.data()));
  data::save_safetensors(path_, tensors, metadata);
}

void print_against(const std::string& work, const Timed& ours, Process& peer,
                   const std::vector<std::string>& requests, int64_t rounds) {
  std::vector<Timed> sides{ours};
  std::vector<std::string> names;
  for (const std::string& request : requests) {
    if (peer.try_ask(request).value_or(0) <= 0) continue;
    sides.emplace_back([&] { return peer.ask(request); });
    names.push_back(request);
  }
  const std::vector<Series> times = in_turns(sides, rounds);
  fmt::print("{}: spool {:.1f} ms", work, 1e3 * times[0].median());
  for (size_t i = 1; i < times.size(); ++i)
    fmt::print("; {} {:.1f} ms, ratio {:.2f}", names[i - 1], 1e3 * times[i].median(),
               (times[i] / times[0]).median());
  fmt::print("{}\n", names.empty() ? " (no peer; see --help)" : "");
  std::fflush(stdout);
}

double peak_memory_so_far() {
  for (const std::string& line : data::read_lines("/proc/self/status")) {
    if (line.starts_with("VmHWM:")) return 1024 * std::stod(line.substr(6));
  }
  fail("this system does not report peak memory");
}

double peak_memory_of(const std::function<void()>& f) {
  std::ofstream("/proc/self/clear_refs") << "5";  // lowers the peak to the present use
  const double before = peak_memory_so_far();
  f();
  return peak_memory_so_far() - before;
}

}  // namespace bench
