#pragma once

#include <spool/data.hpp>

#include "common/tagged_files.hpp"

// From texts and sentences to the pieces that a pretrained model reads.
namespace finetune {

using namespace spool;

/// Cuts each text to the model's positions, and counts those that were longer.
class TextEncoder {
 public:
  explicit TextEncoder(const data::Pretrained& folder) : folder_(&folder) {}

  Tensor operator()(const std::string& text);
  bool was_last_cut() const { return was_last_cut_; }
  /// On standard error, if there were any.
  void report_cuts() const;

 private:
  const data::Pretrained* folder_;
  int64_t texts_ = 0;
  int64_t cut_ = 0;
  bool was_last_cut_ = false;
};

/// As many whole words of a sentence as fit the model's positions.
struct Window {
  std::vector<int64_t> ids;
  /// Where each word's first piece is, which carries its tag.
  std::vector<int64_t> starts;
};

/// Every word is in exactly one, in order.
std::vector<Window> windows_of(const examples::Sentence& sentence, const data::Pretrained& folder);

}  // namespace finetune
