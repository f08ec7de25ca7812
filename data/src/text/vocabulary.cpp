#include "spool/data/vocabulary.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "spool/autograd/creation.hpp"
#include "spool/data/text.hpp"

namespace spool::data {

Vocabulary::Vocabulary(const VocabularyOptions& options)
    : has_unknown_(options.unknown.has_value()) {
  if (options.unknown) add(*options.unknown);
}

Vocabulary Vocabulary::from_counts(const TokenCounts& counts, const FromCountsOptions& options) {
  Vocabulary vocabulary({.unknown = options.unknown});
  vocabulary.add_all(options.specials);
  require(vocabulary.size() <= options.max_size,
          "Vocabulary::from_counts: max_size is {}, but the unknown and special tokens take {}",
          options.max_size, vocabulary.size());
  std::vector<std::pair<std::string_view, int64_t>> ranked(counts.begin(), counts.end());
  std::sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  });
  for (const auto& [token, count] : ranked) {
    if (count < options.min_count || vocabulary.size() == options.max_size) break;
    vocabulary.add(std::string(token));
  }
  return vocabulary;
}

int64_t Vocabulary::add(const std::string& token) {
  if (const auto found = ids_.find(token); found != ids_.end()) return found->second;
  require(is_utf8(token), "Vocabulary: token {} is not UTF-8 text", size());
  ids_.emplace(token, size());
  tokens_.push_back(token);
  return size() - 1;
}

void Vocabulary::add_all(const std::vector<std::string>& tokens) {
  for (const std::string& token : tokens) add(token);
}

int64_t Vocabulary::id(const std::string& token) const {
  const auto found = ids_.find(token);
  require(found != ids_.end() || has_unknown_,
          "Vocabulary: \"{}\" was never added; set .unknown to allow that", token);
  return found != ids_.end() ? found->second : 0;
}

std::string Vocabulary::token(int64_t id) const {
  require(id >= 0 && id < size(), "Vocabulary: id {} is out of range for {} tokens", id, size());
  return tokens_[id];
}

Tensor Vocabulary::encode(const std::vector<std::string>& tokens) const {
  std::vector<int64_t> ids;
  ids.reserve(tokens.size());
  for (const std::string& token : tokens) ids.push_back(id(token));
  return tensor(ids);
}

std::vector<std::string> Vocabulary::decode(const Tensor& ids) const {
  std::vector<std::string> tokens;
  for (const int64_t id : ids.values<int64_t>()) tokens.push_back(token(id));
  return tokens;
}

std::string Vocabulary::to_json() const {
  if (!has_unknown_) return nlohmann::json(tokens_).dump();
  return nlohmann::ordered_json{{"version", 1}, {"unknown", tokens_[0]}, {"tokens", tokens_}}
      .dump();
}

Vocabulary Vocabulary::from_json(std::string_view json, const VocabularyOptions& options) {
  auto parsed = nlohmann::json::parse(json, nullptr, false);
  VocabularyOptions own = options;
  if (parsed.is_object()) {
    require(parsed["version"] == 1 && parsed["unknown"].is_string(),
            "Vocabulary: expected a JSON object with version 1, and a string as unknown");
    own.unknown = parsed["unknown"].get<std::string>();
    require(!options.unknown || options.unknown == own.unknown,
            "Vocabulary: the JSON has another unknown token than the options; leave them out");
  }
  const nlohmann::json& tokens = parsed.is_object() ? parsed["tokens"] : parsed;
  require(tokens.is_array(), "Vocabulary: expected a JSON array of strings");
  Vocabulary vocabulary(own);
  int64_t expected = 0;
  for (const nlohmann::json& token : tokens) {
    require(token.is_string(), "Vocabulary: entry {} is not a string", expected);
    require(vocabulary.add(token.get<std::string>()) == expected,
            "Vocabulary: entry {} is a repeat, or is not the unknown token", expected);
    ++expected;
  }
  return vocabulary;
}

}  // namespace spool::data
