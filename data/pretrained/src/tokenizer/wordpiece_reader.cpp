#include <sstream>

#include "spool/data/text.hpp"
#include "tokenizer/reader.hpp"
#include "tokenizer/wordpiece.hpp"

namespace spool::data {
namespace {

class WordPieceReader {
 public:
  WordPieceReader(TokenizerReader& files, WordPiece& scheme)
      : files_(files), whole_(files.whole), config_(files.config), to_(scheme) {}

  void read() {
    refuse_the_rest();
    whole_.root.empty() ? read_vocab_txt() : files_.read_vocab(to_);
    read_normalizer();
    files_.read_added_tokens(to_,
                             {{"unk_token", whole_.get<std::string>("model/unk_token", "[UNK]")},
                              {"cls_token", "[CLS]"},
                              {"sep_token", "[SEP]"},
                              {"pad_token", "[PAD]"},
                              {"mask_token", "[MASK]"}});
    to_.unknown = files_.id_in_role("unk_token");
    read_frames();
    check_case();
    state_rules();
    files_.keep_files(to_);
  }

 private:
  void refuse_the_rest() const {
    files_.tokenizer_class(
        {"BertTokenizer", "BertTokenizerFast", "DistilBertTokenizer", "DistilBertTokenizerFast"});
    config_.allow_only("do_basic_tokenize", {true});
    config_.allow_only("never_split", {nlohmann::json::array()});
    if (whole_.root.empty()) return;
    for (const char* part : {"normalizer", "pre_tokenizer", "model/vocab"})
      require(whole_[part].is_object(), "{}: BERT's WordPiece needs a \"{}\" object", whole_.name,
              part);
    whole_.allow_only("model/continuing_subword_prefix", {"##"});
    whole_.allow_only("model/max_input_chars_per_word", {100});
    whole_.allow_only("normalizer/type", {"BertNormalizer"});
    whole_.allow_only("normalizer/clean_text", {true});
    whole_.allow_only("pre_tokenizer/type", {"BertPreTokenizer"});
    whole_.allow_only("post_processor/type", {"TemplateProcessing", "BertProcessing"});
  }

  void read_frames() {
    const Slot first{false, files_.id_in_role("cls_token")};
    const int64_t last = files_.id_in_role("sep_token");
    to_.frames = {{{first, {true, 0}, {false, last}},
                   {first, {true, 0}, {false, last}, {true, 1, 1}, {false, last, 1}}}};
    if (whole_["post_processor/type"] != "TemplateProcessing") return;
    for (const int64_t texts : {1, 2}) {
      require(files_.frame_in("post_processor/", texts) == to_.frames.at(texts - 1),
              "{}: \"post_processor/{}\" is not BERT's template, the only one that spool supports "
              "for WordPiece",
              whole_.name, texts == 1 ? "single" : "pair");
    }
  }

  void read_vocab_txt() {
    const std::filesystem::path path = files_.folder / "vocab.txt";
    require(std::filesystem::exists(path), "{} has neither a tokenizer.json nor a vocab.txt",
            files_.folder.string());
    std::istringstream text(read_settings_file(path));
    LineReader lines(text, path.string());
    for (int64_t id = 0; const auto line = lines.next(); ++id) {
      if (const std::string token = trim(*line); !token.empty()) files_.add(to_, token, id);
    }
  }

  void read_normalizer() {
    to_.rules.lowercase = config_.get("do_lower_case", whole_.get("normalizer/lowercase", true));
    to_.rules.strip_accents = config_.root.contains("strip_accents")  // null means "if lower-cased"
                                  ? config_.get("strip_accents", to_.rules.lowercase)
                                  : whole_.get("normalizer/strip_accents", to_.rules.lowercase);
    to_.rules.split_cjk =
        config_.get("tokenize_chinese_chars", whole_.get("normalizer/handle_chinese_chars", true));
  }

  /// Lower-casing is only a default, and one that would hide a part of this vocabulary.
  void check_case() const {
    if (!config_["do_lower_case"].is_null() || !whole_["normalizer/lowercase"].is_null()) return;
    // What spool tuned was tuned in lower case, unless its config.json says otherwise.
    if (!files_.model["spool_folder_version"].is_null() && files_.model.get("do_lower_case", true))
      return;
    std::pair<int64_t, std::string> first{INT64_MAX, ""};
    for (const auto& [token, id] : to_.ids) {
      const std::string piece = token.substr(token.starts_with("##") ? 2 : 0);
      if (id > first.first || files_.is_added(token)) continue;
      const bool is_word = bert_words(piece).size() == 1;  // and no marker, such as [SOS]
      if (is_word && bert_normalized(piece, {true, false, false}).text !=
                         bert_normalized(piece, {false, false, false}).text)
        first = {id, token};
    }
    require(first.second.empty(),
            "{}: the vocabulary has capitals, as in \"{}\", but nothing says whether to keep a "
            "text's. Set \"do_lower_case\" in tokenizer_config.json: to false for a cased model",
            files_.folder.string(), first.second);
  }

  /// transformers reads the rules from tokenizer_config.json alone, and others from tokenizer.json.
  void state_rules() {
    bool differs = false;
    const auto state = [&](const char* key, const std::string& in_normalizer, bool used,
                           bool otherwise) {
      config_.root[key] = used;
      if (whole_.root.empty()) return;
      differs |= whole_.get("normalizer/" + in_normalizer, otherwise) != used;
      whole_.root["normalizer"][in_normalizer] = used;
    };
    state("do_lower_case", "lowercase", to_.rules.lowercase, true);
    state("strip_accents", "strip_accents", to_.rules.strip_accents, to_.rules.lowercase);
    state("tokenize_chinese_chars", "handle_chinese_chars", to_.rules.split_cjk, true);
    if (differs) files_.bytes = whole_.text();
    // Left unset, it follows do_lower_case if a user changes that.
    if (to_.rules.strip_accents == to_.rules.lowercase) config_.root["strip_accents"] = nullptr;
  }

  TokenizerReader& files_;
  Settings& whole_;
  Settings& config_;
  WordPiece& to_;
};

}  // namespace

std::shared_ptr<Scheme> read_wordpiece(TokenizerReader& files) {
  auto scheme = std::make_shared<WordPiece>();
  WordPieceReader(files, *scheme).read();
  return scheme;
}

}  // namespace spool::data
