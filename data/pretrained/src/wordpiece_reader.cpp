// A tokenizer's files. Where they disagree, tokenizer_config.json wins, as it does in transformers.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "settings.hpp"
#include "spool/data/text.hpp"
#include "spool/data/wordpiece.hpp"
#include "words.hpp"

namespace spool::data {

class WordPieceReader {
 public:
  WordPieceReader(const std::filesystem::path& folder, WordPiece& tokenizer)
      : folder_(folder),
        to_(tokenizer),
        model_(folder / "config.json"),
        config_(folder / "tokenizer_config.json"),
        specials_(folder / "special_tokens_map.json"),
        whole_(folder / "tokenizer.json") {}

  void read() {
    refuse_the_rest();
    whole_.root.empty() ? read_vocab_txt() : read_tokenizer_json();
    read_normalizer();
    read_max_length();
    read_special_tokens();
    read_added_tokens();
    to_.unknown_ = id_of(config_.get<std::string>("unk_token", ""));
    to_.first_ = id_of(config_.get<std::string>("cls_token", ""));
    to_.separator_ = id_of(config_.get<std::string>("sep_token", ""));
    check_template();
    check_case();
    keep_files();
  }

 private:
  /// A special or added token.
  struct Token {
    bool special = true;
    bool normalized = false;
    bool lstrip = false, rstrip = false;  // these take in spaces, which changes no id
    std::optional<int64_t> id{};
  };

  void refuse_the_rest() const {
    (config_["tokenizer_class"].is_null() ? model_ : config_)
        .allow_only("tokenizer_class", {"BertTokenizer", "BertTokenizerFast", "DistilBertTokenizer",
                                        "DistilBertTokenizerFast"});
    config_.allow_only("do_basic_tokenize", {true});
    config_.allow_only("never_split", {nlohmann::json::array()});
    config_.allow_only("split_special_tokens", {false});
    config_.allow_only("truncation_side", {"right"});
    if (whole_.root.empty()) return;
    for (const char* part : {"normalizer", "pre_tokenizer", "model/vocab"})
      require(whole_[part].is_object(), "{}: BERT's WordPiece needs a \"{}\" object", whole_.name,
              part);
    if (config_["truncation_side"].is_null()) whole_.allow_only("truncation/direction", {"Right"});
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
                             whole_.get<int64_t>(item + "type_id", 0));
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
  }

  void read_normalizer() {
    to_.lowercase_ = config_.get("do_lower_case", whole_.get("normalizer/lowercase", true));
    to_.strip_accents_ = config_.root.contains("strip_accents")  // null means "if lower-cased"
                             ? config_.get("strip_accents", to_.lowercase_)
                             : whole_.get("normalizer/strip_accents", to_.lowercase_);
    to_.split_cjk_ =
        config_.get("tokenize_chinese_chars", whole_.get("normalizer/handle_chinese_chars", true));
  }

  /// Lower-casing is only a default, and one that would hide a part of this vocabulary.
  void check_case() const {
    if (!config_["do_lower_case"].is_null() || !whole_["normalizer/lowercase"].is_null()) return;
    // What spool tuned was tuned in lower case, unless its config.json says otherwise.
    if (!model_["spool_folder_version"].is_null() && model_.get("do_lower_case", true)) return;
    std::pair<int64_t, std::string> first{INT64_MAX, ""};
    for (const auto& [token, id] : to_.ids_) {
      const std::string piece = token.substr(token.starts_with("##") ? 2 : 0);
      if (id > first.first || tokens_.contains(token)) continue;
      const bool is_word = bert_words(piece).size() == 1;  // and no marker, such as [SOS]
      if (is_word && bert_normalized(piece, {true, false, false}) !=
                         bert_normalized(piece, {false, false, false}))
        first = {id, token};
    }
    require(first.second.empty(),
            "{}: the vocabulary has capitals, as in \"{}\", but nothing says whether to keep a "
            "text's. Set \"do_lower_case\" in tokenizer_config.json: to false for a cased model",
            folder_.string(), first.second);
  }

  void read_max_length() {
    const char* const key =
        config_.root.contains("model_max_length") ? "model_max_length" : "max_len";
    const double limit = config_.get(key, 1e30);  // transformers' value for no limit
    require(limit > 2 && limit == std::floor(limit),
            "{}: \"{}\" must be an integer above 2, got {}", config_.name, key, limit);
    if (limit < 1e18) to_.model_max_length_ = static_cast<int64_t>(limit);
  }

  /// `entry` is a token's text, or an object with that and its settings.
  std::string note(const Settings& file, const nlohmann::json& entry, Token token) {
    const auto text = file.as<std::string>("an added token",
                                           entry.contains("content") ? entry["content"] : entry);
    const auto flag = [&](const char* name, bool otherwise) {
      return entry.contains(name) ? file.as<bool>(name, entry[name]) : otherwise;
    };
    require(!flag("single_word", false),
            "{}: the added token \"{}\" is \"single_word\", which spool does not support",
            file.name, text);
    token.special = flag("special", token.special);
    token.normalized = flag("normalized", !token.special);
    token.lstrip = flag("lstrip", false);
    token.rstrip = flag("rstrip", false);
    tokens_[text] = token;
    return text;
  }

  void read_special_tokens() {
    std::map<std::string, std::string> roles{
        {"unk_token", whole_.get<std::string>("model/unk_token", "[UNK]")},
        {"cls_token", "[CLS]"},
        {"sep_token", "[SEP]"},
        {"pad_token", "[PAD]"},
        {"mask_token", "[MASK]"}};
    // special_tokens_map.json wins in a folder that is older than added_tokens_decoder.
    const bool is_older = config_["added_tokens_decoder"].is_null();
    for (const Settings* file :
         {is_older ? &config_ : &specials_, is_older ? &specials_ : &config_}) {
      for (const auto& [key, value] : file->root.items()) {
        if (key == "additional_special_tokens" || key == "extra_special_tokens") {
          for (const nlohmann::json& entry : value) needed_.push_back(note(*file, entry, {}));
        } else if (key.ends_with("_token") && (value.is_string() || value.is_object())) {
          const std::string text = note(*file, value, {});
          if (roles.contains(key)) roles[key] = text;
        }
      }
    }
    for (const auto& [role, text] : roles) {
      tokens_.try_emplace(needed_.emplace_back(text));
      config_.root[role] = text;
    }
  }

  void read_added_tokens() {
    const Settings oldest(folder_ / "added_tokens.json");
    for (const auto& [text, id] : oldest.root.items())
      note(oldest, text, {.special = tokens_.contains(text), .id = oldest.as<int64_t>(text, id)});
    for (size_t i = 0; i < whole_["added_tokens"].size(); ++i) {
      const std::string entry = fmt::format("added_tokens/{}", i);
      note(whole_, whole_[entry], {.special = false, .id = whole_.get<int64_t>(entry + "/id", -1)});
    }
    require(
        config_["added_tokens_decoder"].is_null() || config_["added_tokens_decoder"].is_object(),
        "{}: \"added_tokens_decoder\" must be an object", config_.name);
    for (const auto& [key, entry] : config_["added_tokens_decoder"].items()) {
      int64_t id = -1;
      std::from_chars(key.data(), key.data() + key.size(), id);
      note(config_, entry, {.special = false, .id = id});
    }

    std::multimap<int64_t, std::string> by_id;
    for (auto& [text, token] : tokens_) {
      if (!token.id && to_.ids_.contains(text)) token.id = to_.ids_.at(text);
      if (token.id) by_id.emplace(*token.id, text);
    }
    for (const auto& [id, text] : by_id) add_token(text, id);
    for (const std::string& text : needed_) id_of(text);
  }

  /// In the order of their ids, since transformers numbers new tokens in turn.
  void add_token(const std::string& text, int64_t id) {
    const int64_t due = to_.ids_.contains(text) ? to_.ids_.at(text) : to_.size_++;
    require(id == due,
            "{}: the added token \"{}\" has the id {}, but the vocabulary gives it {}. Are the "
            "tokenizer's files from different models?",
            folder_.string(), text, id, due);
    const bool normalized = tokens_.at(text).normalized;
    const std::string form =
        normalized ? bert_normalized(text, {to_.lowercase_, to_.strip_accents_, to_.split_cjk_})
                   : text;
    require(!form.empty(), "{}: the added token {} is empty", folder_.string(), id);
    const auto [other, is_new] = (normalized ? to_.normalized_ : to_.verbatim_).emplace(form, id);
    require(
        is_new,
        "{}: the added tokens {} and {} both match \"{}\", and transformers may give either. Set "
        "\"normalized\" to false for one of them",
        folder_.string(), other->second, id, form);
  }

  int64_t id_of(const std::string& text) const {
    const auto token = tokens_.find(text);
    if (token != tokens_.end() && token->second.id) return *token->second.id;
    require(to_.ids_.contains(text), "{}: the special token \"{}\" is not in the vocabulary",
            folder_.string(), text);
    return to_.ids_.at(text);
  }

  /// transformers takes its settings from tokenizer_config.json alone, and other readers from
  /// tokenizer.json alone, so each must state what was used.
  void keep_files() {
    for (const char* name :
         {"tokenizer.json", "vocab.txt", "special_tokens_map.json", "added_tokens.json"}) {
      if (std::filesystem::exists(folder_ / name))
        to_.files_[name] = read_settings_file(folder_ / name);
    }
    bool differs = false;
    const auto state = [&](const char* key, const std::string& in_normalizer, bool used,
                           bool otherwise) {
      config_.root[key] = used;
      if (whole_.root.empty()) return;
      differs |= whole_.get("normalizer/" + in_normalizer, otherwise) != used;
      whole_.root["normalizer"][in_normalizer] = used;
    };
    state("do_lower_case", "lowercase", to_.lowercase_, true);
    state("strip_accents", "strip_accents", to_.strip_accents_, to_.lowercase_);
    state("tokenize_chinese_chars", "handle_chinese_chars", to_.split_cjk_, true);
    if (differs) to_.files_["tokenizer.json"] = whole_.text();
    // Left unset, it follows do_lower_case if a user changes that.
    if (to_.strip_accents_ == to_.lowercase_) config_.root["strip_accents"] = nullptr;

    for (const auto& [text, token] : tokens_) {
      if (!token.id) continue;
      nlohmann::json& entry = config_.root["added_tokens_decoder"][std::to_string(*token.id)];
      entry["content"] = text;
      entry["special"] = token.special;
      entry["normalized"] = token.normalized;
      entry["lstrip"] = token.lstrip;
      entry["rstrip"] = token.rstrip;
    }
    to_.files_["tokenizer_config.json"] = config_.text();
  }

  std::filesystem::path folder_;
  WordPiece& to_;
  Settings model_, config_, specials_, whole_;
  std::map<std::string, Token> tokens_;
  /// The special tokens that must have an id.
  std::vector<std::string> needed_;
};

WordPiece::WordPiece(const std::filesystem::path& folder) try {
  WordPieceReader(folder, *this).read();
} catch (const std::bad_alloc&) {
  fail_for_memory(folder / (std::filesystem::exists(folder / "tokenizer.json") ? "tokenizer.json"
                                                                               : "vocab.txt"));
} catch (const nlohmann::json::exception& error) {
  fail("{}: the tokenizer's files are malformed: {}", folder.string(), error.what());
}

}  // namespace spool::data
