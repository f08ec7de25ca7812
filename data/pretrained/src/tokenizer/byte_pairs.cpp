#include "tokenizer/byte_pairs.hpp"

#include <utility>

#include "tokenizer/unicode.hpp"

namespace spool::data {
namespace {

/// A visible Latin-1 character stands for itself, and the other bytes are numbered from U+0100.
constexpr std::array<Code, 256> letters_of_bytes = [] {
  std::array<Code, 256> letters{};
  for (Code byte = 0, next = 256; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    letters.at(byte) = is_visible ? byte : next++;
  }
  return letters;
}();

/// Merges one word at a time. A heap keeps the time near linear, however long the word.
class Merger {
 public:
  explicit Merger(const BytePairs& scheme) : scheme_(scheme) {}

  /// `offset` is where the word starts in its text, and is -1 for a space that was put before that.
  void add_word(std::string_view word, int64_t offset, std::vector<Piece>& pieces) {
    const auto at = [&](int64_t byte) {
      return static_cast<size_t>(std::max<int64_t>(offset + byte, 0));
    };
    if (scheme_.ignores_merges) {
      if (const auto whole = scheme_.ids.find(spelled(word)); whole != scheme_.ids.end())
        return pieces.push_back({whole->second, true, at(0), at(std::ssize(word))});
    }
    require(word.size() < INT32_MAX, "Tokenizer: a word has {} bytes", word.size());
    symbols_.clear();
    for (int32_t byte = 0; byte < std::ssize(word); ++byte) {
      const int32_t id = scheme_.byte_ids[static_cast<unsigned char>(word[byte])];
      if (id >= 0) symbols_.push_back({id, count() - 1, count() + 1, byte, byte + 1});
    }
    for (int32_t i = 0; i < count(); ++i) offer(i);
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::greater{});
      const uint64_t best = heap_.back();
      heap_.pop_back();
      merge(static_cast<int32_t>(best & INT32_MAX), best >> 32);
    }
    for (int32_t i = 0; i < count(); i = symbols_[i].next)
      pieces.push_back({symbols_[i].id, i == 0, at(symbols_[i].start), at(symbols_[i].end)});
  }

 private:
  struct Symbol {
    /// -1 once it has been merged into the one before it.
    int32_t id;
    int32_t previous, next;
    int32_t start, end;
  };

  int32_t count() const { return static_cast<int32_t>(symbols_.size()); }

  /// Of symbol `i` and the next; or null.
  const BytePairs::Merge* merge_at(int32_t i) const {
    if (i < 0 || symbols_[i].id < 0 || symbols_[i].next >= count()) return nullptr;
    const auto found = scheme_.merges.find(pair_of(symbols_[i].id, symbols_[symbols_[i].next].id));
    return found == scheme_.merges.end() ? nullptr : &found->second;
  }

  void offer(int32_t i) {
    const BytePairs::Merge* found = merge_at(i);
    if (found == nullptr) return;
    heap_.push_back(pair_of(found->rank, i));
    std::ranges::push_heap(heap_, std::greater{});
  }

  void merge(int32_t i, uint64_t rank) {
    const BytePairs::Merge* found = merge_at(i);
    if (found == nullptr || found->rank != rank) return;  // a neighbour has changed since
    Symbol& left = symbols_[i];
    Symbol& right = symbols_[left.next];
    left = {found->id, left.previous, right.next, left.start, right.end};
    right.id = -1;
    if (left.next < count()) symbols_[left.next].previous = i;
    offer(left.previous);
    offer(i);
  }

  const BytePairs& scheme_;
  std::vector<Symbol> symbols_;
  /// Each merge that is possible, as its rank and then its place.
  std::vector<uint64_t> heap_;
};

}  // namespace

std::string spelled(std::string_view bytes) {
  std::string letters;
  for (const unsigned char byte : bytes) append_code(letters, letters_of_bytes.at(byte));
  return letters;
}

std::vector<Piece> BytePairs::split(std::string_view plain) const {
  std::vector<std::string_view> parts{plain};
  for (const Pattern& pattern : patterns) {
    for (const std::string_view part : std::exchange(parts, {}))
      std::ranges::copy(pattern.cut(part), std::back_inserter(parts));
  }
  std::vector<Piece> pieces;
  Merger merger(*this);
  for (const std::string_view part : parts) {
    const int64_t spaces = adds_prefix_space && !part.starts_with(' ') ? 1 : 0;
    const std::string text = std::string(spaces, ' ').append(part);
    const int64_t offset = part.data() - plain.data() - spaces;
    for (const std::string_view word :
         last_pattern ? last_pattern->cut(text) : std::vector<std::string_view>{text})
      merger.add_word(word, offset + (word.data() - text.data()), pieces);
  }
  return pieces;
}

void BytePairs::append(std::string& text, const std::string& token, bool is_added) const {
  if (is_added) return void(text += token);
  for (std::string_view rest = token; !rest.empty();) {
    const Code letter = take_code(rest);
    const auto byte = letter < 256
                          ? letter
                          : std::ranges::find(letters_of_bytes, letter) - letters_of_bytes.begin();
    byte < 256 ? text.push_back(static_cast<char>(byte)) : append_code(text, letter);
  }
}

}  // namespace spool::data
