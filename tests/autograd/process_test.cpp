// What the process around the kernels may do: fork, and live under limits.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <thread>

#include "runtime/limits.hpp"
#include "support.hpp"

namespace {

/// Whether `f` returns true in a child process. The alarm turns a hang into a failure.
bool holds_in_child(const std::function<bool()>& f) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit([&]() noexcept { return f(); }() ? 0 : 1);  // NOLINT(bugprone-exception-escape)
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

constexpr int64_t megabyte = 1 << 20;

int64_t mapped_bytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

/// A sanitizer maps terabytes and an emulator shares its limits, so neither can run under one.
bool cannot_limit_memory() {
  return mapped_bytes() > megabyte * megabyte || !holds_in_child([] {
           const rlimit limit{rlim_t{1} << 41, rlim_t{1} << 41};
           rlimit found{};
           return setrlimit(RLIMIT_AS, &limit) == 0 && getrlimit(RLIMIT_AS, &found) == 0 &&
                  found.rlim_cur == limit.rlim_cur;
         });
}

void allow_only(int64_t more_bytes) {
  const auto bytes = static_cast<rlim_t>(mapped_bytes() + more_bytes);
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
}

}  // namespace

TEST_CASE("a forked child computes, whatever its parent was in the middle of") {
  const Tensor x = wave({1030, 40}, 0, f32);
  const nn::GRU gru(40, 8);
  const auto compute = [&] {
    const NoGrad no_grad;
    return flat({matmul(x.t(), x), gru(unsqueeze(slice(x, 0, 0, 2), 1)).last_hidden()});
  };
  with_threads(3, [&] {
    const Tensor expected = compute();
    CHECK(holds_in_child([&] { return difference(compute(), expected, 0).empty(); }));

    const std::jthread busy([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) compute();
    });
    for (int i = 0; i < 20; ++i)
      REQUIRE(holds_in_child([&] { return difference(compute(), expected).empty(); }));
  });
}

TEST_CASE("after memory runs out, all of it can be used again") {
  if (cannot_limit_memory()) SKIP("this process cannot limit its memory");
  CHECK(holds_in_child([] {
    set_num_threads(1);
    allow_only(48 * megabyte);
    const auto fill_memory = [](int64_t floats) {
      Tensors batch;
      batch.reserve(1 << 16);
      const auto grow = [&] {
        while (true) batch.push_back(zeros({floats}));
      };
      return failure_to_refuse(grow, "out of memory").empty() ? std::ssize(batch) * floats * 4 : 0;
    };
    // Each size is too far from the one before to use its blocks.
    if (fill_memory(megabyte) < 32 * megabyte || fill_memory(megabyte / 2) < 32 * megabyte)
      return false;
    if (std::vector<char>(32 * megabyte).empty()) return false;
    return fill_memory(2 * megabyte) >= 32 * megabyte;
  }));
}

TEST_CASE("a product runs where there is no room for more stacks or for OpenBLAS's buffer") {
  if (cannot_limit_memory()) SKIP("this process cannot limit its memory");
  const Tensor x = ones({300, 300});
  CHECK(holds_in_child([&] {
    set_num_threads(40);
    allow_only(7 * megabyte);
    return std::ranges::count(matmul(x.t(), x).to_vector<float>(), 300.0F) == x.numel();
  }));
}

TEST_CASE("independent samples run where there is no room for more stacks") {
  if (cannot_limit_memory()) SKIP("this process cannot limit its memory");
  const Tensor weight = ones({4}).requires_grad_();
  for (const int64_t room : {3 * megabyte, 30 * megabyte}) {
    CHECK(holds_in_child([&] {
      allow_only(room);
      const auto f = [&](int i) { return sum(weight * i).item(); };
      return batched(std::vector{1, 2, 3, 4, 5, 6}, f, {.independent = true}) ==
             std::vector<double>{4, 8, 12, 16, 20, 24};
    }));
  }
}

TEST_CASE("OMP_NUM_THREADS sets the default count, if it is one") {
  CHECK(holds_in_child([] {
    const auto count_with = [](const char* setting) {
      setenv("OMP_NUM_THREADS", setting, 1);
      return default_threads();
    };
    unsetenv("OMP_NUM_THREADS");
    const int64_t cpus = default_threads();
    return count_with("1") == 1 && count_with("37,2") == 37 && count_with("") == cpus &&
           count_with("0") == cpus && count_with("-3") == cpus && count_with("all") == cpus;
  }));
}

TEST_CASE("the CPU quota is the tightest of a control group and those above it") {
  const auto quota = [](const std::map<std::string, std::string>& files) {
    const TemporaryFolder root;
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((root / name).parent_path());
      root.write(name, text);
    }
    return cpu_quota((root / ".").string()).value_or(0);
  };
  const std::string groups = "proc/self/cgroup";
  CHECK_EQ(quota({}), 0);
  CHECK_EQ(quota({{groups, "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}), 0);
  CHECK_EQ(quota({{groups, "0::/\n"}, {"sys/fs/cgroup/cpu.max", "50000 100000\n"}}), 1);
  CHECK_EQ(quota({{groups, "0::/pod/job/step\n"},
                  {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                  {"sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n"},
                  {"sys/fs/cgroup/pod/job/step/cpu.max", "max 100000\n"}}),
           3);
  for (const auto& [microseconds, cpus] : {std::pair{"200000\n", 2}, std::pair{"-1\n", 0}}) {
    CHECK_EQ(quota({{groups, "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", microseconds},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
             cpus);
  }
}
