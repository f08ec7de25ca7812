// Learning BPE: merge the commonest pair of neighbours, again and again. A merge visits only the
// places where its pair stands.
#include <queue>
#include <set>

#include "settings.hpp"
#include "tokenizer/byte_pairs.hpp"
#include "tokenizer/unicode.hpp"

namespace spool::data {
namespace {

class Trainer {
 public:
  explicit Trainer(const std::vector<std::string>& special_tokens) {
    for (const std::string& token : special_tokens) id_for(token);
    for (int byte = 0; byte < 256; ++byte)
      byte_ids_.push_back(id_for(spelled(std::string(1, static_cast<char>(byte)))));
  }

  void add_word(std::string_view word, int64_t count) {
    for (size_t i = 0; i < word.size(); ++i) {
      const int64_t at = std::ssize(symbols_);
      symbols_.push_back({byte_ids_[static_cast<unsigned char>(word[i])], i > 0 ? at - 1 : none,
                          i + 1 < word.size() ? at + 1 : none, count});
      if (i > 0) tally(at - 1, 1);
    }
  }

  /// Returns false if no pair is common enough.
  bool merge_commonest(int64_t least) {
    for (const uint64_t pair : std::exchange(risen_, {})) queue_.emplace(pairs_[pair].count, ~pair);
    while (!queue_.empty() && queue_.top().first >= least) {
      const auto [count, key] = queue_.top();
      queue_.pop();
      const int64_t now = pairs_[~key].count;
      if (now == count) return merge(~key), true;
      if (now < count) queue_.emplace(now, key);
    }
    return false;
  }

  std::vector<std::string> tokens;
  nlohmann::json vocab = nlohmann::json::object();
  nlohmann::json merges = nlohmann::json::array();

 private:
  static constexpr int64_t none = -1;

  struct Symbol {
    int64_t id;
    int64_t previous, next;
    /// How often its word occurs.
    int64_t weight;
  };
  struct Tally {
    int64_t count = 0;
    /// Where the pair has stood, though it may have gone since.
    std::vector<int64_t> places{};
  };

  int64_t id_for(const std::string& token) {
    if (!vocab.contains(token)) {
      vocab[token] = tokens.size();
      tokens.push_back(token);
    }
    return vocab[token].get<int64_t>();
  }

  std::optional<uint64_t> pair_at(int64_t at) const {
    if (at == none || symbols_[at].next == none) return std::nullopt;
    return pair_of(symbols_[at].id, symbols_[symbols_[at].next].id);
  }

  /// Counts the pair that starts there, or with -1 takes it back.
  void tally(int64_t at, int64_t sign) {
    const std::optional<uint64_t> pair = pair_at(at);
    if (!pair) return;
    Tally& seen = pairs_[*pair];
    seen.count += sign * symbols_[at].weight;
    if (sign < 0) return;
    seen.places.push_back(at);
    risen_.insert(*pair);
  }

  void merge(uint64_t pair) {
    const std::string left = tokens[pair >> 32], right = tokens[pair & INT32_MAX];
    const int64_t id = id_for(left + right);
    merges.push_back(left + " " + right);
    std::vector<int64_t> places = std::exchange(pairs_[pair].places, {});
    std::ranges::sort(places);
    for (const int64_t at : places) {
      if (pair_at(at) != pair) continue;
      Symbol& first = symbols_[at];
      for (const int64_t start : {first.previous, at, first.next}) tally(start, -1);
      first.id = id;
      first.next = std::exchange(symbols_[first.next].next, none);
      if (first.next != none) symbols_[first.next].previous = at;
      for (const int64_t start : {first.previous, at}) tally(start, 1);
    }
  }

  std::vector<int64_t> byte_ids_;
  std::vector<Symbol> symbols_;
  std::unordered_map<uint64_t, Tally> pairs_;
  std::set<uint64_t> risen_;
  /// Counts, which may be too high by now, and inverted pairs, so that a tie goes to the lower ids.
  std::priority_queue<std::pair<int64_t, uint64_t>> queue_;
};

}  // namespace

Tokenizer Tokenizer::train(const std::vector<std::string>& texts,
                           const TokenizerTrainOptions& options) {
  const int64_t least_size = 256 + std::ssize(options.special_tokens);
  require(options.vocab_size >= least_size && options.vocab_size <= max_settings_values / 4,
          "Tokenizer::train: vocab_size must be from {}, for the bytes and the special tokens, to "
          "{}; got {}",
          least_size, max_settings_values / 4, options.vocab_size);
  const Pattern pattern = Pattern::gpt2();
  std::map<std::string_view, int64_t> counts;
  for (const std::string& text : texts) {
    for (std::string_view rest = text; !rest.empty();) take_code(rest);
    for (const std::string_view word : pattern.cut(text)) ++counts[word];
  }
  Trainer trainer(options.special_tokens);
  for (const auto& [word, count] : counts) trainer.add_word(word, count);
  while (std::ssize(trainer.tokens) < options.vocab_size &&
         trainer.merge_commonest(std::max<int64_t>(options.min_frequency, 1)))
    continue;

  Settings file("tokenizer.json", R"({
    "version": "1.0", "added_tokens": [], "normalizer": null, "post_processor": null,
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false},
    "model": {"type": "BPE"}})");
  file.root["decoder"] = file.root["pre_tokenizer"];
  for (const std::string& token : options.special_tokens) {
    nlohmann::json& entry = file.root["added_tokens"].emplace_back();
    entry["id"] = trainer.vocab[token];
    entry["content"] = token;
    entry["special"] = true;
    for (const char* flag : {"single_word", "lstrip", "rstrip", "normalized"}) entry[flag] = false;
  }
  file.root["model"]["vocab"] = std::move(trainer.vocab);
  file.root["model"]["merges"] = std::move(trainer.merges);
  return from_json(file.text());
}

}  // namespace spool::data
