#pragma once

#include "settings.hpp"
#include "tokenizer/scheme.hpp"

namespace spool::data {

/// A tokenizer's files, and the reading that all kinds share. Where the files disagree,
/// tokenizer_config.json wins, as it does in transformers.
class TokenizerReader {
 public:
  explicit TokenizerReader(const std::filesystem::path& path);
  /// A tokenizer.json with no folder.
  TokenizerReader(const std::filesystem::path& name, std::string json);

  /// The folder's, or "". It throws if that is not one of these.
  std::string tokenizer_class(std::initializer_list<nlohmann::json> supported) const;
  void add(Scheme& to, const std::string& token, int64_t id) const;
  void read_vocab(Scheme& to) const;
  /// `roles` has the special tokens that are needed, such as "cls_token", with their usual texts.
  void read_added_tokens(Scheme& to, std::map<std::string, std::string> roles);
  int64_t id_in_role(const char* role) const;
  bool is_added(const std::string& text) const { return tokens_.contains(text); }
  /// What the TemplateProcessing at `step` puts around that many texts.
  std::vector<Slot> frame_in(const std::string& step, int64_t texts) const;
  /// Notes the files to save, and the length limit.
  void keep_files(Scheme& to);

  /// Empty if there is none.
  std::filesystem::path folder;
  /// The bytes of tokenizer.json, or "".
  std::string bytes;
  Settings model, config, specials, whole;
  nlohmann::json overruled = nlohmann::json::object();

 private:
  /// A special or added token.
  struct Token {
    bool special = true;
    bool normalized = false;
    bool lstrip = false, rstrip = false;
    std::optional<int64_t> id{};
  };

  std::string place() const { return folder.empty() ? whole.name : folder.string(); }
  std::string note(const Settings& file, const nlohmann::json& entry, Token token);
  std::vector<std::string> read_special_tokens(std::map<std::string, std::string> roles);
  void add_token(Scheme& to, const std::string& text, int64_t id) const;
  int64_t id_of(const std::string& text) const;

  std::map<std::string, Token> tokens_;
};

std::shared_ptr<Scheme> read_wordpiece(TokenizerReader& files);
std::shared_ptr<Scheme> read_byte_pairs(TokenizerReader& files);

}  // namespace spool::data
