#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool::data {

struct VocabularyOptions {
  /// A token that gets id 0 and stands for every token not added. Without it, those are errors.
  std::optional<std::string> unknown{};
};

using TokenCounts = std::unordered_map<std::string, int64_t>;

struct FromCountsOptions {
  /// As in `VocabularyOptions`.
  std::optional<std::string> unknown{};
  /// Tokens that come next whatever their counts, such as "<pad>".
  std::vector<std::string> specials{};
  int64_t min_count = 1;
  /// The greatest `size()`, which includes `unknown` and `specials`.
  int64_t max_size = INT64_MAX;
};

/// Numbers tokens from 0, in the order first added.
class Vocabulary {
 public:
  Vocabulary() = default;
  explicit Vocabulary(const VocabularyOptions& options);
  /// The commonest tokens first, and those of equal count in the order of their bytes.
  static Vocabulary from_counts(const TokenCounts& counts, const FromCountsOptions& options = {});

  /// The token's id, new or not.
  int64_t add(const std::string& token);
  void add_all(const std::vector<std::string>& tokens);

  int64_t size() const { return std::ssize(tokens_); }
  bool contains(const std::string& token) const { return ids_.contains(token); }
  int64_t id(const std::string& token) const;
  std::string token(int64_t id) const;
  /// In the order of their ids.
  std::vector<std::string> tokens() const { return tokens_; }

  /// Int64 `[tokens]`.
  Tensor encode(const std::vector<std::string>& tokens) const;
  std::vector<std::string> decode(const Tensor& ids) const;

  /// For a model's metadata: an array of the tokens, or if there is an unknown token, an object
  /// that names it too.
  std::string to_json() const;
  /// The inverse. `options` can give a plain array an unknown token, which must be its first.
  static Vocabulary from_json(std::string_view json, const VocabularyOptions& options = {});

 private:
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int64_t> ids_;
  bool has_unknown_ = false;
};

}  // namespace spool::data
