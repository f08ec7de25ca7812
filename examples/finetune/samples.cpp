#include "finetune/samples.hpp"

#include "common/outputs.hpp"

namespace finetune {

Tensor TextEncoder::operator()(const std::string& text) {
  const data::Encoding pieces = folder_->tokenizer.encode(text, {folder_->max_length()});
  ++texts_;
  was_last_cut_ = pieces.dropped > 0;
  if (was_last_cut_) ++cut_;
  return tensor(pieces.ids);
}

void TextEncoder::report_cuts() const {
  if (cut_ == 0) return;
  examples::note(fmt::format("cut {} of {} texts to the model's {} positions", cut_, texts_,
                             folder_->max_length()));
}

std::vector<Window> windows_of(const examples::Sentence& sentence, const data::Pretrained& folder) {
  const int64_t positions = folder.max_length();
  const std::vector<int64_t> frame = folder.tokenizer.encode("").ids;
  std::vector<Window> windows;
  for (const data::TaggedWord& word : sentence) {
    std::vector<int64_t> pieces =
        folder.tokenizer
            .encode_words({word.form}, {.max_length = positions - 2, .add_special_tokens = false})
            .ids;
    if (pieces.empty()) pieces.push_back(folder.tokenizer.unknown_id());  // it still needs a tag
    if (windows.empty() || std::ssize(windows.back().ids) + std::ssize(pieces) > positions)
      windows.push_back({frame, {}});
    Window& window = windows.back();
    window.starts.push_back(std::ssize(window.ids) - 1);
    window.ids.insert(window.ids.end() - 1, pieces.begin(), pieces.end());
  }
  return windows;
}

}  // namespace finetune
