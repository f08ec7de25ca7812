#pragma once

#include "spool/data/pretrained.hpp"

namespace spool::data {

/// The bytes of a text from `start` up to `end`, such as a person's name.
struct Entity {
  int64_t start;
  int64_t end;
  /// Without `B-` or `I-`.
  std::string label;
  /// The mean over its words, of the probability of each one's tag.
  double probability;
};

/// Finds entities in raw text, with a folder's token classifier. Threads may share it.
class EntityFinder {
 public:
  explicit EntityFinder(const std::filesystem::path& folder,
                        std::optional<nn::Weights> weights = {});

  /// A word has the tag of its first piece. A long text is read in windows that overlap.
  std::vector<Entity> find(std::string_view text) const;

 private:
  Pretrained folder_;
  nn::BertForTokenClassification model_;
};

}  // namespace spool::data
