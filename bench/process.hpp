#pragma once

#include <sys/types.h>

#include <cstdio>
#include <optional>
#include <spool/data/safetensors.hpp>

#include "timing.hpp"

namespace bench {

/// Another program, which answers each line that it is sent with a number.
class Process {
 public:
  explicit Process(std::vector<std::string> command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Nothing, if the program could not start, has ended or has no answer.
  std::optional<double> try_ask(const std::string& request);
  double ask(const std::string& request);

 private:
  pid_t id_ = -1;
  std::FILE* channel_;
};

/// Tensors in a file that is removed afterwards, for a Process to read.
class Handout {
 public:
  Handout(const spool::TensorDict& tensors, const spool::data::Metadata& metadata);
  Handout(const Handout&) = delete;
  Handout& operator=(const Handout&) = delete;
  ~Handout() { std::remove(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Times `ours` in turn with each of the requests that the peer can answer, and prints a line.
void print_against(const std::string& work, const Timed& ours, Process& peer,
                   const std::vector<std::string>& requests, int64_t rounds);

/// The most that this process has had resident, in bytes.
double peak_memory_so_far();
/// How far `f` takes this process's resident memory above where it was, in bytes.
double peak_memory_of(const std::function<void()>& f);

}  // namespace bench
