#pragma once

#include <spool/mpi.hpp>

#include "common/command_line.hpp"
#include "common/team.hpp"

namespace examples {

/// Lets the Monitor keep one log and one checkpoint for the whole job.
class Ranks : public Team {
 public:
  explicit Ranks(const spool::mpi::World& world) : world_(world) {}

  bool leads() const override { return world_.is_root(); }
  /// mpirun gives its ranks a terminal even when its own output goes to a file.
  bool plain_output() const override { return world_.size() > 1; }
  bool any(bool condition) const override { return world_.any(condition); }
  void save(const std::string& path, const Parts& parts, const Settings& settings) const override {
    spool::mpi::save_checkpoint(world_, path, parts, settings);
  }
  void load(const std::string& path, const Parts& parts, const Settings& settings) const override {
    spool::mpi::load_checkpoint(world_, path, parts, settings);
  }

  /// Each rank has read its own machine's copy of the data, and may have had its own options.
  void require_same(const std::vector<Settings>& groups) const {
    for (const Settings& settings : groups) {
      for (const auto& [name, value] : settings) world_.require_same(name, value);
    }
  }

 private:
  const spool::mpi::World& world_;
};

/// Passes over the word `train`, so that a command works with only the program's name changed.
inline int run_as_train(Program& program, int argc, char** argv) {
  const int skipped = argc > 1 && std::string_view(argv[1]) == "train" ? 1 : 0;
  return program.run(argc - skipped, argv + skipped);
}

}  // namespace examples
