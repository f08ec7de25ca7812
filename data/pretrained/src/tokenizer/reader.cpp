#include "tokenizer/reader.hpp"

#include <charconv>
#include <cmath>

namespace spool::data {
namespace {

std::shared_ptr<const Scheme> read_scheme(TokenizerReader&& files) try {
  const Settings& whole = files.whole;
  files.config.allow_only("split_special_tokens", {false});
  files.config.allow_only("truncation_side", {"right"});
  if (files.config["truncation_side"].is_null())
    whole.allow_only("truncation/direction", {"Right"});
  whole.allow_only("model/type", {"WordPiece", "BPE"});
  const bool is_bpe =  // older files name no type
      whole["model/type"] == "BPE" ||
      (whole["model/type"].is_null() && whole["model/merges"].is_array());
  const std::shared_ptr<Scheme> scheme = is_bpe ? read_byte_pairs(files) : read_wordpiece(files);
  for (const std::vector<Slot>& frame : scheme->frames) {
    for (const Slot& slot : frame) {
      require(slot.is_text || scheme->tokens.contains(slot.value),
              "{}: the post_processor adds the id {}, which is not in the vocabulary", whole.name,
              slot.value);
    }
  }
  return scheme;
} catch (const std::bad_alloc&) {
  fail_for_memory(files.bytes.empty() ? files.folder / "vocab.txt"
                                      : std::filesystem::path(files.whole.name));
} catch (const nlohmann::json::exception& error) {
  fail("{}: the tokenizer's files are malformed: {}", files.whole.name, error.what());
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& path)
    : scheme_(std::filesystem::is_directory(path) ? read_scheme(TokenizerReader(path))
                                                  : read_scheme({path, read_settings_file(path)})) {
}

std::string Tokenizer::to_json() const {
  require(
      scheme_->files.contains("tokenizer.json"),
      "to_json: this tokenizer came from a vocab.txt, and has no tokenizer.json; keep its folder");
  Settings file("tokenizer.json", scheme_->files.at("tokenizer.json"));
  file.root.merge_patch(Settings("tokenizer.json", scheme_->overruled).root);
  return file.text();
}

Tokenizer Tokenizer::from_json(std::string_view json) {
  return Tokenizer(read_scheme({"tokenizer.json", std::string(json)}));
}

TokenizerReader::TokenizerReader(const std::filesystem::path& path)
    : folder(path),
      bytes(std::filesystem::exists(path / "tokenizer.json")
                ? read_settings_file(path / "tokenizer.json")
                : ""),
      model(path / "config.json"),
      config(path / "tokenizer_config.json"),
      specials(path / "special_tokens_map.json"),
      whole(path / "tokenizer.json",
            std::filesystem::exists(path / "tokenizer.json") ? std::string_view(bytes) : "{}") {}

TokenizerReader::TokenizerReader(const std::filesystem::path& name, std::string json)
    : bytes(std::move(json)),
      model(name, "{}"),
      config(name, "{}"),
      specials(name, "{}"),
      whole(name, bytes) {
  require(whole["model"].is_object(), "{} is not a tokenizer.json: it has no \"model\"",
          whole.name);
}

std::string TokenizerReader::tokenizer_class(
    std::initializer_list<nlohmann::json> supported) const {
  const Settings& file = config["tokenizer_class"].is_null() ? model : config;
  file.allow_only("tokenizer_class", supported);
  return file.get<std::string>("tokenizer_class", "");
}

void TokenizerReader::add(Scheme& to, const std::string& token, int64_t id) const {
  require(id >= 0 && id < INT32_MAX, "{}: the token \"{}\" has the id {}", place(), token, id);
  to.ids[token] = id;
  to.tokens[id] = token;
  to.size = std::max(to.size, id + 1);
}

void TokenizerReader::read_vocab(Scheme& to) const {
  for (const auto& [token, id] : whole["model/vocab"].items())
    add(to, token, whole.as<int64_t>(token, id));
}

std::vector<Slot> TokenizerReader::frame_in(const std::string& step, int64_t texts) const {
  const std::string list = step + (texts == 1 ? "single" : "pair");
  std::vector<Slot> frame;
  std::string order;
  for (size_t i = 0; i < whole[list].size(); ++i) {
    const bool is_text = whole[fmt::format("{}/{}/Sequence", list, i)].is_object();
    const std::string item =
        fmt::format("{}/{}/{}/", list, i, is_text ? "Sequence" : "SpecialToken");
    const auto name = whole.get<std::string>(item + "id", "");
    const auto type = whole.get<int64_t>(item + "type_id", 0);
    if (is_text) {
      order += name;
      frame.push_back({true, name == "B" ? 1 : 0, type});
      continue;
    }
    for (const nlohmann::json& id : whole[step + "special_tokens"].at(name).at("ids"))
      frame.push_back({false, whole.as<int64_t>(name, id), type});
  }
  require(order == (texts == 1 ? "A" : "AB"),
          "{}: the template \"{}\" must have each text once, in order", whole.name, list);
  return frame;
}

/// `entry` is a token's text, or an object with that and its settings.
std::string TokenizerReader::note(const Settings& file, const nlohmann::json& entry, Token token) {
  const auto text =
      file.as<std::string>("an added token", entry.contains("content") ? entry["content"] : entry);
  const auto flag = [&](const char* name, bool otherwise) {
    return entry.contains(name) ? file.as<bool>(name, entry[name]) : otherwise;
  };
  require(!flag("single_word", false),
          "{}: the added token \"{}\" is \"single_word\", which spool does not support", file.name,
          text);
  token.special = flag("special", token.special);
  token.normalized = flag("normalized", !token.special);
  token.lstrip = flag("lstrip", false);
  token.rstrip = flag("rstrip", false);
  tokens_[text] = token;
  return text;
}

/// Returns those that must have an id.
std::vector<std::string> TokenizerReader::read_special_tokens(
    std::map<std::string, std::string> roles) {
  std::vector<std::string> needed;
  // special_tokens_map.json wins in a folder that is older than added_tokens_decoder.
  const bool is_older = config["added_tokens_decoder"].is_null();
  for (const Settings* file : {is_older ? &config : &specials, is_older ? &specials : &config}) {
    for (const auto& [key, value] : file->root.items()) {
      if (key == "additional_special_tokens" || key == "extra_special_tokens") {
        for (const nlohmann::json& entry : value) needed.push_back(note(*file, entry, {}));
      } else if (key.ends_with("_token") && (value.is_string() || value.is_object())) {
        const std::string text = note(*file, value, {});
        if (roles.contains(key)) roles[key] = text;
      }
    }
  }
  for (const auto& [role, text] : roles) {
    tokens_.try_emplace(needed.emplace_back(text));
    config.root[role] = text;
  }
  return needed;
}

void TokenizerReader::read_added_tokens(Scheme& to, std::map<std::string, std::string> roles) {
  const std::vector<std::string> needed = read_special_tokens(std::move(roles));
  const Settings oldest(folder.empty() ? folder : folder / "added_tokens.json");
  for (const auto& [text, id] : oldest.root.items())
    note(oldest, text, {.special = tokens_.contains(text), .id = oldest.as<int64_t>(text, id)});
  for (size_t i = 0; i < whole["added_tokens"].size(); ++i) {
    const std::string entry = fmt::format("added_tokens/{}", i);
    note(whole, whole[entry], {.special = false, .id = whole.get<int64_t>(entry + "/id", -1)});
  }
  require(config["added_tokens_decoder"].is_null() || config["added_tokens_decoder"].is_object(),
          "{}: \"added_tokens_decoder\" must be an object", config.name);
  for (const auto& [key, entry] : config["added_tokens_decoder"].items()) {
    int64_t id = -1;
    std::from_chars(key.data(), key.data() + key.size(), id);
    note(config, entry, {.special = false, .id = id});
  }

  std::multimap<int64_t, std::string> by_id;
  for (auto& [text, token] : tokens_) {
    if (!token.id && to.ids.contains(text)) token.id = to.ids.at(text);
    if (token.id) by_id.emplace(*token.id, text);
  }
  for (const auto& [id, text] : by_id) add_token(to, text, id);
  for (const std::string& text : needed) id_of(text);
}

/// In the order of their ids, since transformers numbers new tokens in turn.
void TokenizerReader::add_token(Scheme& to, const std::string& text, int64_t id) const {
  const int64_t due = to.ids.contains(text) ? to.ids.at(text) : to.size++;
  require(id == due,
          "{}: the added token \"{}\" has the id {}, but the vocabulary gives it {}. Are the "
          "tokenizer's files from different models?",
          place(), text, id, due);
  const Token& token = tokens_.at(text);
  const std::string form = token.normalized ? to.normalize(text).text : text;
  to.tokens[id] = text;
  to.added[id] = token.special;
  require(!form.empty(), "{}: the added token {} is empty", place(), id);
  const auto [other, is_new] = (token.normalized ? to.normalized : to.verbatim)
                                   .emplace(form, AddedToken{id, token.lstrip, token.rstrip});
  require(is_new,
          "{}: the added tokens {} and {} both match \"{}\", and transformers may give either. Set "
          "\"normalized\" to false for one of them",
          place(), other->second.id, id, form);
}

int64_t TokenizerReader::id_of(const std::string& text) const {
  const std::optional<int64_t> id = is_added(text) ? tokens_.at(text).id : std::nullopt;
  if (!id) fail("{}: the special token \"{}\" is not in the vocabulary", place(), text);
  return *id;
}

int64_t TokenizerReader::id_in_role(const char* role) const {
  return id_of(config.get<std::string>(role, ""));
}

// transformers takes its settings from tokenizer_config.json alone, so that must state what was
// used.
void TokenizerReader::keep_files(Scheme& to) {
  const char* const key = config.root.contains("model_max_length") ? "model_max_length" : "max_len";
  const double limit = config.get(key, 1e30);  // transformers' value for no limit
  require(limit > 2 && limit == std::floor(limit), "{}: \"{}\" must be an integer above 2, got {}",
          config.name, key, limit);
  if (limit < 1e18) to.max_length = static_cast<int64_t>(limit);

  if (!bytes.empty()) to.files["tokenizer.json"] = bytes;
  for (const char* name : {"vocab.txt", "vocab.json", "merges.txt", "special_tokens_map.json",
                           "added_tokens.json", "chat_template.jinja"}) {
    if (!folder.empty() && std::filesystem::exists(folder / name))
      to.files[name] = read_settings_file(folder / name);
  }
  for (const auto& [text, token] : tokens_) {
    if (!token.id) continue;
    nlohmann::json& entry = config.root["added_tokens_decoder"][std::to_string(*token.id)];
    entry["content"] = text;
    entry["special"] = token.special;
    entry["normalized"] = token.normalized;
    entry["lstrip"] = token.lstrip;
    entry["rstrip"] = token.rstrip;
    nlohmann::json& listed = overruled["added_tokens"].emplace_back(entry);
    listed["id"] = *token.id;
    listed["single_word"] = false;
  }
  if (overruled.contains("added_tokens"))
    std::sort(overruled["added_tokens"].begin(), overruled["added_tokens"].end(),
              [](const auto& a, const auto& b) { return a["id"] < b["id"]; });
  to.overruled = overruled.dump();
  to.files["tokenizer_config.json"] = config.text();
}

}  // namespace spool::data
