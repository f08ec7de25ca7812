#pragma once

#include <unordered_map>

#include "tape/history.hpp"

namespace spool {

/// What a tape's ops and leaves are called, wherever it is shown.
class Names {
 public:
  struct Leaf {
    const Entry* entry;
    size_t first_reader;
  };

  /// `ops` are in recorded order, and are called `prefix` and their number. If they are only the
  /// inside of one entry, `outer` names what they read.
  explicit Names(const std::vector<const Entry*>& ops, std::string prefix = "%",
                 const Names* outer = nullptr);

  /// Ops and leaves are numbered apart.
  size_t number(const Entry& entry) const { return numbers_.at(&entry); }
  const std::vector<Leaf>& leaves() const { return leaves_; }

  /// Such as "%3" or "w".
  std::string of(const Entry& entry) const;
  /// The same, or "%3.1" for one of several outputs, or "const".
  std::string of(const Edge& edge) const;
  /// An op's inputs and settings, such as "%2[4, 3], dim=1", or without shapes "%2, dim=1".
  std::string arguments(const Entry& op, bool with_shapes = true) const;

 private:
  std::string prefix_;
  const Names* outer_;
  std::unordered_map<const Entry*, size_t> numbers_;
  std::vector<Leaf> leaves_;
};

inline bool is_freed(const Entry& entry) { return Visit::is_spent(entry); }

}  // namespace spool
