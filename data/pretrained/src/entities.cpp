#include "spool/data/entities.hpp"

#include "spool/autograd.hpp"

namespace spool::data {
namespace {

/// A tag such as "B-PER", in two parts. One with no such letter is read as an "I".
std::pair<char, std::string> parts_of_tag(const std::string& tag) {
  const bool has_letter = tag.find_first_of("BIESMLU") == 0 && tag.size() > 1 && tag[1] == '-';
  return has_letter ? std::pair(tag[0], tag.substr(2)) : std::pair('I', tag);
}

/// Each word's likeliest label and its probability. `starts` has each word's first piece, and then
/// the number of pieces.
std::vector<std::pair<int64_t, double>> tags_of_words(const nn::BertForTokenClassification& model,
                                                      const Pretrained& folder,
                                                      const std::vector<int64_t>& ids,
                                                      const std::vector<int64_t>& starts) {
  const std::vector<int64_t> frame = folder.tokenizer.encode("").ids;
  require(frame.size() == 2,
          "EntityFinder: the tokenizer must put one special token at each end of a text");
  const int64_t room = folder.max_length() - 2, margin = room / 8;
  const auto first_from = [&](int64_t piece) {
    return std::ranges::lower_bound(starts, piece) - starts.begin();
  };
  const int64_t words = std::ssize(starts) - 1;
  std::vector<std::pair<int64_t, double>> tags;
  // A window answers for the words that are a margin away from any edge that cuts the text.
  for (int64_t next = 0; next < words; next = std::ssize(tags)) {
    const int64_t begin = starts[first_from(starts[next] - margin)];
    const int64_t end = std::min(begin + room, starts.back());
    const int64_t last =
        end == starts.back() ? words : std::max(first_from(end - margin), next + 1);
    const Tensor window =
        cat({tensor({frame[0]}), from_blob(&ids[begin], {end - begin}), tensor({frame[1]})});
    const Tensor firsts = from_blob(&starts[next], {last - next}) + (1 - begin);
    const auto [best, labels] = model(window)[firsts].softmax(1).max(1);
    const Values<int64_t> chosen = labels.values<int64_t>();
    for (size_t i = 0; const double probability : best.to_vector<double>()) {
      require(probability >= 0, "the model is damaged: its weights overflow");
      tags.emplace_back(chosen[i++], probability);
    }
  }
  return tags;
}

}  // namespace

EntityFinder::EntityFinder(const std::filesystem::path& folder, std::optional<nn::Weights> weights)
    : folder_(folder), model_(folder_.open<nn::BertForTokenClassification>(weights)) {}

std::vector<Entity> EntityFinder::find(std::string_view text) const {
  const NoGrad guard;
  const Encoding pieces = folder_.tokenizer.encode(text, {.add_special_tokens = false});
  std::vector<int64_t> starts;
  for (int64_t i = 0; i < std::ssize(pieces.ids); ++i) {
    if (i == 0 || pieces.word_ids[i] != pieces.word_ids[i - 1]) starts.push_back(i);
  }
  starts.push_back(std::ssize(pieces.ids));

  std::vector<Entity> entities;
  bool is_open = false;
  double count = 0;
  for (size_t word = 0;
       const auto& [label, probability] : tags_of_words(model_, folder_, pieces.ids, starts)) {
    const int64_t start = pieces.offsets[starts[word]].start;
    const int64_t end = pieces.offsets[starts[++word] - 1].end;
    if (text.substr(start, end - start).find_first_not_of(" \t\r\n") == std::string_view::npos)
      continue;  // BPE keeps white space as words
    const auto [letter, type] = parts_of_tag(folder_.config.labels[label]);
    const bool continues = is_open && type == entities.back().label &&
                           std::string_view("IMEL").find(letter) != std::string_view::npos;
    is_open = type != "O" && std::string_view("BIM").find(letter) != std::string_view::npos;
    if (continues) {
      entities.back().end = end;
      entities.back().probability += (probability - entities.back().probability) / ++count;
    } else if (type != "O") {
      entities.push_back({start, end, type, probability});
      count = 1;
    }
  }
  return entities;
}

}  // namespace spool::data
