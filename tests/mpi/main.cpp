#define DOCTEST_CONFIG_IMPLEMENT
#include <mpi.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "mpi/job.hpp"

namespace {

const mpi::World* the_world = nullptr;

/// For failures_test.sh: the last rank goes wrong while the others wait for it.
void go_wrong(const std::string& how) {
  const mpi::World job;
  if (job.rank() + 1 == job.size()) {
    if (how == "throw") fail("the last rank threw");
    if (how == "die") std::raise(SIGKILL);
    if (how == "return") return;
    if (how == "exit") std::exit(0);
    if (how == "thread") std::thread([] { std::exit(0); }).join();
    if (how == "stray") job.all_reduce(zeros({3}));
    if (how == "data") mpi::data_loader(job, Ints(5));
    if (how == "split") mpi::data_loader(job, data::Subset(Ints(5), {1}));
  }
  if (how == "data") mpi::data_loader(job, Ints(4));
  if (how == "split") mpi::data_loader(job, data::Subset(Ints(5), {2}));
  job.sum(1);
  if (how == "not") std::exit(0);
}

/// The same in a program that starts and finalises MPI itself.
int throw_in_own_mpi() {
  MPI_Init(nullptr, nullptr);
  try {
    go_wrong("throw");
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  MPI_Finalize();
  return 1;
}

int hide_an_error() try {
  go_wrong("throw");
  return 0;
} catch (const Error&) {
  return 0;
}

}  // namespace

const mpi::World& world() { return *the_world; }

int main(int argc, char** argv) try {
  if (argc == 3 && std::string_view(argv[1]) == "--go-wrong") {
    if (std::string_view(argv[2]) == "own") return throw_in_own_mpi();
    if (std::string_view(argv[2]) == "hide") return hide_an_error();
    go_wrong(argv[2]);
    return 0;
  }
  const mpi::World job;
  the_world = &job;
  return doctest::Context(argc, argv).run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
