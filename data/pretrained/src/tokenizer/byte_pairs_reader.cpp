#include "tokenizer/byte_pairs.hpp"
#include "tokenizer/reader.hpp"

namespace spool::data {
namespace {

class BytePairsReader {
 public:
  BytePairsReader(TokenizerReader& files, BytePairs& scheme)
      : files_(files), whole_(files.whole), config_(files.config), to_(scheme) {}

  void read() {
    const std::string kind = tokenizer_class();
    const bool is_roberta = kind.starts_with("Roberta"), is_gpt2 = kind.starts_with("GPT2");
    refuse_the_rest();
    files_.read_vocab(to_);
    read_merges();
    for (const std::string& step : steps_of("pre_tokenizer", "pretokenizers")) read_cut(step);
    require(
        has_byte_level_,
        "{}: its BPE is not byte-level, as it has no \"ByteLevel\" pre_tokenizer. spool supports "
        "WordPiece and byte-level BPE",
        whole_.name);
    to_.frames = {{{{true, 0}}, {{true, 0}, {true, 1, 1}}}};
    for (const std::string& step : steps_of("post_processor", "processors")) read_frames(step);

    std::map<std::string, std::string> roles;
    if (is_gpt2) roles = {{"bos_token", "<|endoftext|>"}, {"eos_token", "<|endoftext|>"}};
    if (is_roberta) roles = {{"cls_token", "<s>"}, {"sep_token", "</s>"}};
    files_.read_added_tokens(to_, roles);
    if (is_roberta)
      frame_as_roberta(files_.id_in_role("cls_token"), files_.id_in_role("sep_token"));
    if (is_roberta) to_.trims_offsets = config_.get("trim_offsets", true);
    if (is_roberta || is_gpt2) cut_as_gpt2();
    if (to_.frames[0].front().is_text) config_.allow_only("add_bos_token", {false});
    if (to_.frames[0].back().is_text) config_.allow_only("add_eos_token", {false});
    files_.keep_files(to_);
  }

 private:
  std::string tokenizer_class() const {
    const std::string kind = files_.tokenizer_class(
        {"GPT2Tokenizer", "GPT2TokenizerFast", "RobertaTokenizer", "RobertaTokenizerFast",
         "PreTrainedTokenizerFast", "TokenizersBackend"});
    if (!kind.empty()) return kind;
    const auto model = files_.model.get<std::string>("model_type", "");
    return model == "gpt2" ? "GPT2" : model == "roberta" ? "Roberta" : "";
  }

  void refuse_the_rest() const {
    whole_.allow_only("model/byte_fallback", {false});
    whole_.allow_only("model/dropout", {0});
    whole_.allow_only("model/continuing_subword_prefix", {""});
    whole_.allow_only("model/end_of_word_suffix", {""});
    whole_.allow_only("normalizer/type", {nullptr});
    whole_.allow_only("decoder/type", {"ByteLevel"});
    require(whole_["model/vocab"].is_object() && whole_["model/merges"].is_array(),
            "{}: BPE needs a \"model/vocab\" object and a \"model/merges\" list", whole_.name);
  }

  /// Where each step of a part is, which is one step or a Sequence of them.
  std::vector<std::string> steps_of(const std::string& part, const char* list) const {
    if (whole_[part].is_null()) return {};
    if (whole_[part + "/type"] != "Sequence") return {part + "/"};
    std::vector<std::string> steps(whole_[part + "/" + list].size());
    for (size_t i = 0; i < steps.size(); ++i) steps[i] = fmt::format("{}/{}/{}/", part, list, i);
    return steps;
  }

  void read_merges() {
    const auto id_of = [&](const std::string& token) {
      const auto found = to_.ids.find(token);
      require(found != to_.ids.end(), "{}: a merge needs \"{}\", which is not in the vocabulary",
              whole_.name, token);
      return found->second;
    };
    for (uint32_t rank = 0; const nlohmann::json& merge : whole_["model/merges"]) {
      const auto text = whole_.as<std::string>("a merge", merge.is_array() ? merge.at(0) : merge);
      const size_t space = merge.is_array() ? text.size() : text.find(' ');
      const std::string left = text.substr(0, space);
      const auto right = merge.is_array() ? whole_.as<std::string>("a merge", merge.at(1))
                                          : text.substr(space + 1);
      to_.merges[pair_of(id_of(left), id_of(right))] = {rank++,
                                                        static_cast<int32_t>(id_of(left + right))};
    }
    for (int byte = 0; byte < 256; ++byte) {
      const auto found = to_.ids.find(spelled(std::string(1, static_cast<char>(byte))));
      to_.byte_ids.at(byte) = found == to_.ids.end() ? -1 : static_cast<int32_t>(found->second);
      if (found == to_.ids.end()) whole_.allow_only("model/unk_token", {nullptr});
    }
    to_.ignores_merges = whole_.get("model/ignore_merges", false);
  }

  void read_cut(const std::string& step) {
    require(!has_byte_level_, "{}: spool supports no pre_tokenizer after \"ByteLevel\"",
            whole_.name);
    whole_.allow_only(step + "type", {"ByteLevel", "Digits", "Split"});
    if (whole_[step + "type"] == "ByteLevel") {
      has_byte_level_ = true;
      to_.adds_prefix_space = whole_.get(step + "add_prefix_space", true);
      if (whole_.get(step + "use_regex", true)) to_.last_pattern = Pattern::gpt2();
    } else if (whole_[step + "type"] == "Digits") {
      to_.patterns.emplace_back(whole_.get(step + "individual_digits", false) ? R"(\p{N})"
                                                                              : R"(\p{N}+)");
    } else {
      whole_.allow_only(step + "behavior", {"Isolated"});
      whole_.allow_only(step + "pattern/String", {nullptr});
      to_.patterns.emplace_back(
          whole_.as<std::string>(step + "pattern", whole_[step + "pattern/Regex"]));
    }
  }

  /// For these two classes, transformers 5 sets the file's own pre_tokenizer aside.
  void cut_as_gpt2() {
    to_.patterns.clear();
    to_.last_pattern = Pattern::gpt2();
    to_.adds_prefix_space = config_.get("add_prefix_space", false);
    to_.ignores_merges = false;
    files_.overruled["model"]["ignore_merges"] = false;
    files_.overruled["pre_tokenizer"] = {{"type", "ByteLevel"},
                                         {"add_prefix_space", to_.adds_prefix_space},
                                         {"trim_offsets", true},
                                         {"use_regex", true},
                                         {"pretokenizers", nullptr}};
  }

  void read_frames(const std::string& step) {
    whole_.allow_only(step + "type", {"ByteLevel", "RobertaProcessing", "TemplateProcessing"});
    to_.trims_offsets = whole_.get(step + "trim_offsets", to_.trims_offsets);
    if (whole_[step + "type"] == "RobertaProcessing")
      frame_as_roberta(whole_.get<int64_t>(step + "cls/1", 0),
                       whole_.get<int64_t>(step + "sep/1", 2));
    if (whole_[step + "type"] == "TemplateProcessing")
      to_.frames = {files_.frame_in(step, 1), files_.frame_in(step, 2)};
  }

  void frame_as_roberta(int64_t first_id, int64_t last_id) {
    const Slot first{false, first_id}, last{false, last_id};
    to_.frames = {{{first, {true, 0}, last}, {first, {true, 0}, last, last, {true, 1}, last}}};
  }

  TokenizerReader& files_;
  const Settings& whole_;
  const Settings& config_;
  BytePairs& to_;
  bool has_byte_level_ = false;
};

}  // namespace

std::shared_ptr<Scheme> read_byte_pairs(TokenizerReader& files) {
  auto scheme = std::make_shared<BytePairs>();
  BytePairsReader(files, *scheme).read();
  return scheme;
}

}  // namespace spool::data
