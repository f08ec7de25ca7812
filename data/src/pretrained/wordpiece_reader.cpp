// A tokenizer's files. Where they disagree, tokenizer_config.json wins, as it does in transformers.
#include <algorithm>
#include <sstream>

#include "pretrained/settings.hpp"
#include "spool/data/text.hpp"
#include "spool/data/wordpiece.hpp"

namespace spool::data {

class WordPieceReader {
 public:
  WordPieceReader(const std::filesystem::path& folder, WordPiece& tokenizer)
      : folder_(folder),
        to_(tokenizer),
        config_(folder / "tokenizer_config.json"),
        specials_(folder / "special_tokens_map.json"),
        whole_(folder / "tokenizer.json") {}

  void read() {
    refuse_the_rest();
    whole_.root.empty() ? read_vocab_txt() : read_tokenizer_json();
    to_.lowercase_ = config_.get("do_lower_case", whole_.get("normalizer/lowercase", true));
    to_.strip_accents_ =
        config_.get("strip_accents", whole_.get("normalizer/strip_accents", to_.lowercase_));
    to_.split_cjk_ =
        config_.get("tokenize_chinese_chars", whole_.get("normalizer/handle_chinese_chars", true));

    for (const auto& [id, token] : config_["added_tokens_decoder"].items())
      add_special(config_, token);
    for (const char* list : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const Settings* file : {&config_, &specials_}) {
        for (const nlohmann::json& token : (*file)[list]) add_special(*file, token);
      }
    }
    to_.unknown_ = named_special("unk_token", whole_.get<std::string>("model/unk_token", "[UNK]"));
    to_.first_ = named_special("cls_token", "[CLS]");
    to_.separator_ = named_special("sep_token", "[SEP]");
    named_special("pad_token", "[PAD]");
    named_special("mask_token", "[MASK]");
    check_template();
    std::ranges::sort(to_.specials_, std::greater{});  // so each comes before its own prefixes
    to_.specials_.erase(std::unique(to_.specials_.begin(), to_.specials_.end()),
                        to_.specials_.end());
  }

 private:
  void refuse_the_rest() const {
    config_.allow_only("tokenizer_class", {"BertTokenizer", "BertTokenizerFast",
                                           "DistilBertTokenizer", "DistilBertTokenizerFast"});
    config_.allow_only("do_basic_tokenize", {true});
    config_.allow_only("never_split", {nlohmann::json::array()});
    config_.allow_only("split_special_tokens", {false});
    config_.allow_only("truncation_side", {"right"});
    if (whole_.root.empty()) return;
    for (const char* part : {"normalizer", "pre_tokenizer", "model/vocab"})
      require(whole_[part].is_object(), "{}: BERT's WordPiece needs a \"{}\" object", whole_.name,
              part);
    whole_.allow_only("model/type", {"WordPiece"});
    whole_.allow_only("model/continuing_subword_prefix", {"##"});
    whole_.allow_only("model/max_input_chars_per_word", {100});
    whole_.allow_only("normalizer/type", {"BertNormalizer"});
    whole_.allow_only("normalizer/clean_text", {true});
    whole_.allow_only("pre_tokenizer/type", {"BertPreTokenizer"});
    whole_.allow_only("post_processor/type", {"TemplateProcessing", "BertProcessing"});
  }

  void check_template() const {
    for (const auto& [form, expected] : {std::pair("single", "{0}:0 A:0 {1}:0 "),
                                         std::pair("pair", "{0}:0 A:0 {1}:0 B:1 {1}:1 ")}) {
      const std::string list = std::string("post_processor/") + form;
      std::string found;
      for (size_t i = 0; i < whole_[list].size(); ++i) {
        const bool is_text = whole_[fmt::format("{}/{}/Sequence", list, i)].is_object();
        const std::string item =
            fmt::format("{}/{}/{}/", list, i, is_text ? "Sequence" : "SpecialToken");
        const auto name = whole_.get<std::string>(item + "id", "");
        found += fmt::format("{}:{} ", is_text ? name : std::to_string(id_of(name)),
                             whole_.get(item + "type_id", 0));
      }
      require(
          found.empty() || found == fmt::format(fmt::runtime(expected), to_.first_, to_.separator_),
          "{}: \"{}\" is not BERT's template, the only one that spool supports", whole_.name, list);
    }
  }

  void add(const std::string& token, int64_t id) {
    require(id >= 0 && id < INT32_MAX, "{}: the token \"{}\" has the id {}", folder_.string(),
            token, id);
    to_.ids_[token] = id;
    to_.size_ = std::max(to_.size_, id + 1);
  }

  void read_tokenizer_json() {
    for (const auto& [token, id] : whole_["model/vocab"].items())
      add(token, whole_.as<int64_t>(token, id));
    for (size_t i = 0; i < whole_["added_tokens"].size(); ++i) {
      const std::string token = fmt::format("added_tokens/{}", i);
      add(whole_.get<std::string>(token + "/content", ""), whole_.get<int64_t>(token + "/id", -1));
      add_special(whole_, whole_[token]);
    }
  }

  void read_vocab_txt() {
    const std::filesystem::path path = folder_ / "vocab.txt";
    require(std::filesystem::exists(path), "{} has neither a tokenizer.json nor a vocab.txt",
            folder_.string());
    std::istringstream text(read_settings_file(path));
    LineReader lines(text, path.string());
    for (int64_t id = 0; const auto line = lines.next(); ++id) {
      if (const std::string token = trim(*line); !token.empty()) add(token, id);
    }
    const Settings added(folder_ / "added_tokens.json");
    for (const auto& [token, id] : added.root.items()) {
      require(to_.ids_.contains(token),
              "{}: spool reads added tokens, such as \"{}\", only from a tokenizer.json",
              added.name, token);
    }
  }

  int64_t id_of(const std::string& token) const {
    const auto found = to_.ids_.find(token);
    require(found != to_.ids_.end() && !token.empty(),
            "{}: the special token \"{}\" is not in the vocabulary", folder_.string(), token);
    return found->second;
  }

  /// `token` is its text, or an object with that and its settings.
  int64_t add_special(const Settings& file, const nlohmann::json& token) {
    const auto text = file.as<std::string>("an added token",
                                           token.contains("content") ? token["content"] : token);
    for (const char* setting : {"normalized", "single_word"}) {
      require(!token.contains(setting) || token[setting] == false,
              "{}: the added token \"{}\" is \"{}\", which spool does not support", file.name, text,
              setting);
    }
    return to_.specials_.emplace_back(text, id_of(text)).second;
  }

  int64_t named_special(const std::string& role, const std::string& otherwise) {
    const Settings& file = config_[role].is_null() ? specials_ : config_;
    return add_special(file, file[role].is_null() ? nlohmann::json(otherwise) : file[role]);
  }

  std::filesystem::path folder_;
  WordPiece& to_;
  Settings config_, specials_, whole_;
};

WordPiece::WordPiece(const std::filesystem::path& folder) { WordPieceReader(folder, *this).read(); }

}  // namespace spool::data
