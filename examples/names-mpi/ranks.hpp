#pragma once

#include <spool/mpi.hpp>

#include "common/team.hpp"

namespace names {

/// Lets the Monitor keep one log and one checkpoint for the whole job.
class Ranks : public examples::Team {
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

 private:
  const spool::mpi::World& world_;
};

}  // namespace names
