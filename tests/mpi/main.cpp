#define DOCTEST_CONFIG_IMPLEMENT
#include <csignal>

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
    if (how == "stray") job.all_reduce(zeros({3}));
    if (how == "data") mpi::data_loader(job, Ints(5));
  }
  if (how == "data") mpi::data_loader(job, Ints(4));
  job.sum(1);
}

}  // namespace

const mpi::World& world() { return *the_world; }

int main(int argc, char** argv) try {
  if (argc == 3 && std::string_view(argv[1]) == "--go-wrong") {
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
