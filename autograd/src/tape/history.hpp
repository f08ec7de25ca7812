#pragma once

#include "tape/entry.hpp"

namespace spool {

/// Holds an entry. While a visit is open, the entry stays whole, so several threads may read it.
///
/// A backward pass that does not retain the tape *spends* each entry that it runs. No visit to a
/// spent entry opens, and the last one to close releases it.
class Visit {
 public:
  /// It stays closed if the entry is spent.
  Visit(std::shared_ptr<Entry> entry, bool opens);
  Visit(Visit&& other) noexcept
      : entry_(std::move(other.entry_)), is_open_(std::exchange(other.is_open_, false)) {}
  Visit& operator=(Visit&& other) noexcept {
    std::swap(entry_, other.entry_);
    std::swap(is_open_, other.is_open_);
    return *this;
  }
  ~Visit() {
    if (is_open_ && entry_ && entry_->visits.fetch_sub(1) == spent + 1) entry_->release();
  }

  const std::shared_ptr<Entry>& entry() const { return entry_; }
  Entry* operator->() const { return entry_.get(); }
  bool is_open() const { return is_open_; }
  /// False if another pass has spent it first.
  bool spend() const { return entry_->visits.fetch_or(spent) < spent; }
  /// Whether nobody will read the entry after this visit.
  bool is_last() const { return entry_->visits == spent + 1; }
  static bool is_spent(const Entry& entry) { return entry.visits >= spent; }

 private:
  static constexpr uint32_t spent = 1U << 31;

  std::shared_ptr<Entry> entry_;
  bool is_open_ = false;
};

/// The entries that `roots` depend on, in recorded order. Each op's visit is open. The search ends
/// at leaves, at spent entries, and at entries whose position is not above `floor`.
std::vector<Visit> history(std::span<const Edge> roots, uint64_t floor = 0);

}  // namespace spool
