#define DOCTEST_CONFIG_IMPLEMENT
#include <mpi.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "mpi/job.hpp"

namespace {

const mpi::World* the_world = nullptr;

/// With split updates, the last rank asks for what takes all of them.
void read_alone(const mpi::World& job, const std::string& what) {
  nn::Linear model(200, 200);
  const mpi::DataParallel parallel(job, model, {.split_updates = true});
  optim::Adam optimizer(model.parameters());
  parallel.backward({sum(model.weight), 1});
  optimizer.step();
  if (job.rank() + 1 < job.size()) return;
  if (what == "share") model.weight.grad();
  what == "gradient" ? parallel.gather_gradients() : void(optimizer.state_dict());
}

/// The last rank asks for another gradient than the rest, of the same size.
void read_another(const mpi::World& job) {
  nn::Linear first(200, 200), second(200, 200);
  const mpi::DataParallel of_first(job, first, {.split_updates = true});
  const mpi::DataParallel of_second(job, second, {.split_updates = true});
  of_first.backward({sum(first.weight), 1});
  of_second.backward({sum(second.weight), 1});
  (job.rank() + 1 < job.size() ? of_first : of_second).gather_gradients();
}

/// The last rank throws while gradients are on their way.
void throw_in_backward(const mpi::World& job) {
  nn::Linear model(200, 200);
  const mpi::DataParallel parallel(job, model);
  const Tensor early = model.bias * 1;
  if (job.rank() + 1 == job.size())
    early.register_hook([](const Tensor&) -> Tensor { fail("the last rank threw"); });
  parallel.backward({sum(early) + sum(model.weight), 1});
}

/// For failures_test.sh: the last rank goes wrong while the others wait for it.
void go_wrong(const std::string& how) {
  const mpi::World job;
  if (job.rank() + 1 == job.size()) {
    if (how == "throw") fail("the last rank threw");
    if (how == "die") std::raise(SIGKILL);
    if (how == "return") return;
    if (how == "exit") std::exit(0);
    if (how == "thread") std::thread([] { std::exit(0); }).join();
    if (how == "slow") std::this_thread::sleep_for(std::chrono::seconds(7));
    if (how == "stray") job.all_reduce(zeros({3}));
    if (how == "data") mpi::data_loader(job, Ints(5));
    if (how == "split") mpi::data_loader(job, data::Subset(Ints(5), {1}));
  }
  if (how == "data") mpi::data_loader(job, Ints(4));
  if (how == "split") mpi::data_loader(job, data::Subset(Ints(5), {2}));
  if (how == "share" || how == "gradient" || how == "state") read_alone(job, how);
  if (how == "another") read_another(job);
  if (how == "backward") throw_in_backward(job);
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

/// For lm_test.sh: whether two files have the same weights, to rounding.
bool have_same_weights(const char* first, const char* second) {
  const TensorDict others = data::load_safetensors(second).tensors;
  std::string differences;
  for (const auto& [name, weight] : data::load_safetensors(first).tensors)
    differences += difference(others.at(name), weight);
  std::fputs(differences.c_str(), stderr);
  return differences.empty();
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
  if (argc == 4 && std::string_view(argv[1]) == "--compare")
    return have_same_weights(argv[2], argv[3]) ? 0 : 1;
  const mpi::World job;
  the_world = &job;
  return doctest::Context(argc, argv).run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
