#pragma once

#include <spool/data/checkpoint.hpp>

namespace examples {

/// The processes that train together. This one is a team of one.
class Team {
 public:
  using Parts = std::vector<spool::data::Part>;
  using Settings = spool::data::Metadata;

  virtual ~Team() = default;

  /// Whether this is the process that prints, and writes files.
  virtual bool leads() const { return true; }
  /// Whether to draw no bar, even on what seems a terminal.
  virtual bool plain_output() const { return false; }
  /// Whether it is true in any of them.
  virtual bool any(bool condition) const { return condition; }
  virtual void save(const std::string& path, const Parts& parts, const Settings& settings) const {
    spool::data::save_checkpoint(path, parts, settings);
  }
  virtual void load(const std::string& path, const Parts& parts, const Settings& settings) const {
    spool::data::load_checkpoint(path, parts, settings);
  }
};

inline const Team alone;

}  // namespace examples
