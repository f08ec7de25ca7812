#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "folders.hpp"

namespace {

std::vector<std::string> texts_in(const TensorDict& expected) {
  std::vector<std::string> texts;
  for (int i = 0; i < 6; ++i) {
    const Ints bytes = ints(expected.at(fmt::format("text.{}", i)));
    texts.emplace_back(bytes.begin(), bytes.end());
  }
  return texts;
}

void check_tokenizer(const data::Tokenizer& tokenizer, const std::string& name) {
  const TensorDict expected = reference("bert");
  const std::vector<std::string> texts = texts_in(expected);
  int number = 0;
  const auto check = [&](const data::Encoding& e) {
    CAPTURE(number);
    CHECK_EQ(ints(cat({tensor(e.ids), tensor(e.type_ids), tensor(e.word_ids)})),
             ints(expected.at(fmt::format("{}.encodings.{}", name, number++))));
  };
  for (const std::string& text : texts) check(tokenizer.encode(text));
  for (const int64_t limit : {3, 8, 9, 20, 30})
    check(tokenizer.encode_pair(texts[0], texts[2], {limit}));
  check(tokenizer.encode_words(texts));
}

Tensor rows_of(const Tensor& logits) { return logits; }
Tensor rows_of(const nn::PaddedBatch& logits) { return nn::unpack_rows(nn::to_packed(logits)); }

/// One step of plain descent, saved, shows every gradient under transformers' name for it.
template <class Model>
void check_model(const std::string& name) {
  const TensorDict expected = reference("bert");
  const data::Pretrained folder(stored(name));
  Model model(folder.config);
  const auto [fresh, unused] = folder.load(model);
  CHECK((fresh.empty() && unused.empty()));
  CHECK_FALSE(model.is_training());
  Tensors ids, types;
  for (const std::vector<std::string> texts = texts_in(expected); const size_t i : {0, 1, 2}) {
    const data::Encoding pair = folder.tokenizer.encode_pair(texts[i], texts[i + 2], {24});
    ids.push_back(tensor(pair.ids));
    types.push_back(tensor(pair.type_ids));
  }
  const nn::PadOptions nonsense{.padding_value = 9999};
  const Tensor logits =
      rows_of(model(nn::pad_sequence(ids, nonsense), nn::pad_sequence(types, nonsense)));
  CHECK_CLOSE(logits, expected.at(name + ".logits"));

  nn::cross_entropy(logits, remainder(arange(logits.size(0)), 3)).backward();
  optim::SGD(model.parameters(), {.lr = 1}).step();
  const TemporaryFolder scratch;
  folder.save(scratch / "tuned", model);
  const TensorDict saved = data::load_safetensors(scratch / "tuned/model.safetensors").tensors;
  CHECK_EQ(saved.size(), data::load_safetensors(stored(name) / "model.safetensors").tensors.size());
  for (const auto& [key, weight] : saved)
    CHECK_CLOSE(weight, expected.at(fmt::format("{}.stepped.{}", name, key)));
  const data::Pretrained again(scratch / "tuned");
  CHECK((again.head == folder.head && again.config.labels == folder.config.labels));
}

}  // namespace

TEST_CASE("WordPiece gives the ids, types and words that transformers does") {
  for (const char* name : {"tiny-bert", "tiny-distilbert"})
    check_tokenizer(data::Tokenizer(stored(name)), name);
  const data::Tokenizer tokenizer(stored("tiny-bert"));
  CHECK_EQ(tokenizer.encode("a b c d", {4}).dropped, 2);
  CHECK_REFUSED("not UTF-8", tokenizer.encode("\xff"));
  CHECK_REFUSED("no room", tokenizer.encode_pair("a", "b", {2}));
}

TEST_CASE("WordPiece reads a vocab.txt, with any line ends") {
  const TemporaryFolder folder;
  folder.write(
      "vocab.txt",
      "\xEF\xBB\xBF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\nab \r\nAb\r\n##c\r\n\r\n");
  CHECK_REFUSED("do_lower_case", data::Tokenizer(folder / ""));
  folder.write("config.json", R"({"spool_folder_version": 1, "do_lower_case": false})");
  CHECK_REFUSED("do_lower_case", data::Tokenizer(folder / ""));
  folder.write("config.json", R"({"spool_folder_version": 1})");
  CHECK_EQ(data::Tokenizer(folder / "").size(), 8);
  fs::remove(folder / "config.json");
  folder.write("tokenizer_config.json", R"({"do_lower_case": true})");
  CHECK_EQ(data::Tokenizer(folder / "").encode("Abc abd").ids, Ints{2, 5, 7, 1, 3});
  folder.write("tokenizer_config.json", R"({"do_lower_case": false})");
  CHECK_EQ(data::Tokenizer(folder / "").encode("Abc abd").ids, Ints{2, 6, 7, 1, 3});
}

TEST_CASE("BERT and DistilBERT give the logits and gradients of transformers") {
  check_model<nn::BertForSequenceClassification>("tiny-bert");
  check_model<nn::BertForTokenClassification>("tiny-distilbert");
}

TEST_CASE(
    "a folder loads without its prefix and with older names, and says what is new or unused") {
  const Copy copy;
  TensorDict old;
  for (const auto& [key, weight] :
       data::load_safetensors(copy.path / "model.safetensors").tensors) {
    std::string name = key.starts_with("bert.") ? key.substr(5) : key;
    if (name.ends_with("Norm.weight")) name.replace(name.size() - 6, 6, "gamma");
    if (name.ends_with("Norm.bias")) name.replace(name.size() - 4, 4, "beta");
    old[name] = weight;
  }
  data::save_safetensors(copy.path / "model.safetensors", old);
  const data::Pretrained folder(copy.path);
  nn::BertForTokenClassification tagger(folder.config);
  const auto [fresh, unused] = folder.load(tagger);
  CHECK_EQ(fresh, std::vector<std::string>{"classifier.bias", "classifier.weight"});
  CHECK_EQ(unused.size(), 4);

  nn::BertModel bert(folder.config);
  data::Pretrained(stored("tiny-bert")).load(bert);
  bert.eval();
  tagger.eval();
  const Tensor ids = tensor({2, 7, 9, 3});
  const auto batch = nn::pack_sequence({tensor({2, 3}), ids});
  CHECK_CLOSE(nn::unpack_sequence(tagger.bert(batch))[1], bert(ids));
  CHECK_CLOSE(bert(stack({flip(ids, 0), ids}))[1], bert(ids));

  old.erase("encoder.layer.1.output.dense.bias");
  data::save_safetensors(copy.path / "model.safetensors", old);
  CHECK_REFUSED("has no bert.encoder.layer.1.output.dense.bias", folder.load(bert));
}

TEST_CASE("a folder that spool cannot run exactly is refused") {
  const auto cases = std::to_array<std::array<const char*, 4>>({
      {"config.json", "\"bert\"", "\"albert\"", R"("model_type" is "albert")"},
      {"config.json", "\"gelu\"", "\"swish\"", "hidden_act"},
      {"config.json", "\"hidden_size\": 8", "\"hidden_size\": 80000000", "too small"},
      {"config.json", "\"hidden_size\": 8", R"("hidden_size": "8")", "wrong type"},
      {"config.json", "{", R"({"spool_folder_version": 2,)", "newer spool"},
      {"config.json", "{", "{{", "config.json"},
      {"tokenizer.json", "BertNormalizer", "NFKC", "normalizer/type"},
      {"tokenizer.json", "\"single_word\": false", "\"single_word\": true", "added token"},
      {"tokenizer.json", "\"id\": 4", "\"id\": 5", "vocabulary gives it 4"},
      {"tokenizer.json", "\"a\": 5", "\"a\": 5.5", "must be an integer"},
      {"tokenizer.json", "\"truncation\": null", R"("truncation": {"direction": "Left"})",
       "truncation/direction"},
      {"tokenizer_config.json", "1000000000000000019884624838656", "-1", "model_max_length"},
      {"config.json", "layers\": 2", "layers\": 1.5", "must be an integer"},
      {"config.json", "\"pad_token_id\": 0", "\"pad_token_id\": 18446744073709551615",
       "must be an integer"},
      {"config.json", "1e-12", "-1", "layer_norm_eps"},
      {"config.json", "{", R"({"num_labels": 4,)", "num_labels"},
      {"tokenizer.json", "\"type_id\": 1", "\"type_id\": 0", "template"},
      {"tokenizer_config.json", "{", R"({"never_split": ["a"],)", "never_split"},
  });
  for (const auto& spoilt : cases) {
    const Copy copy;
    copy.replace(spoilt[0], spoilt[1], spoilt[2]);
    CHECK_REFUSED(spoilt[3], data::Pretrained(copy.path));
  }
  const Copy copy;
  fs::rename(copy.path / "model.safetensors", copy.path / "pytorch_model.bin");
  CHECK_REFUSED("pickle", data::Pretrained(copy.path));
  fs::rename(copy.path / "pytorch_model.bin", copy.path / "model-00001-of-00002.safetensors");
  CHECK_REFUSED("sharded", data::Pretrained(copy.path));
}

TEST_CASE("a tokenizer_class counts in config.json too") {
  const Copy copy;
  copy.patch("config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})");
  CHECK_EQ(data::Pretrained(copy.path).tokenizer.size(), 74);
  copy.patch("tokenizer_config.json", R"({"tokenizer_class": null})");
  CHECK_REFUSED("BertJapaneseTokenizer", data::Pretrained(copy.path));
}

TEST_CASE("a text's limit is the smaller of the model's and the tokenizer's") {
  const Copy copy;
  CHECK_EQ(data::Pretrained(copy.path).max_length(), 24);
  copy.patch("tokenizer_config.json", R"({"model_max_length": 16})");
  CHECK_EQ(data::Pretrained(copy.path).max_length(), 16);
  copy.patch("tokenizer_config.json", R"({"model_max_length": null, "max_len": 12})");
  CHECK_EQ(data::Pretrained(copy.path).max_length(), 12);
  CHECK_EQ(data::Pretrained(copy.saved()).max_length(), 12);
}

TEST_CASE("a pair is cut as transformers cuts it") {
  const data::Tokenizer tokenizer(stored("tiny-bert"));
  const auto kept = [&](const std::string& first, const std::string& second) {
    const Ints types = tokenizer.encode_pair(first, second, {128}).type_ids;
    return Ints{std::ranges::count(types, 0) - 2, std::ranges::count(types, 1) - 1};
  };
  CHECK_EQ(kept(repeated("a ", 200), repeated("b ", 150)), Ints{62, 63});
  CHECK_EQ(kept(repeated("a ", 200), repeated("b ", 127)), Ints{63, 62});
  CHECK_EQ(kept(repeated("aaaaa ", 28), repeated("b ", 200)), Ints{63, 62});
  CHECK_EQ(kept(repeated("a [MASK] ", 100), repeated("b ", 150)), Ints{63, 62});
}

TEST_CASE("added tokens are found as transformers finds them, whichever file lists them") {
  const Copy copy;
  copy.patch("config.json", R"({"vocab_size": 78})");
  SUBCASE("tokenizer.json") {
    copy.patch("tokenizer.json", R"({"added_tokens": [
        {"id": 74, "content": "zorblat"}, {"id": 75, "content": "New York"},
        {"id": 76, "content": "zorb"}, {"id": 77, "content": "qq", "normalized": false}]})");
  }
  SUBCASE("tokenizer_config.json") {
    copy.patch("tokenizer_config.json", R"({"added_tokens_decoder": {
        "74": {"content": "zorblat"}, "75": {"content": "New York"},
        "76": {"content": "zorb"}, "77": {"content": "qq", "special": true}}})");
  }
  SUBCASE("added_tokens.json") {
    copy.patch("added_tokens.json", R"({"zorblat": 74, "New York": 75, "zorb": 76, "qq": 77})");
    copy.patch("special_tokens_map.json", R"({"bos_token": "qq"})");
  }
  for (const fs::path& path : {copy.path, copy.saved()}) {
    const data::Tokenizer tokenizer(path);
    CHECK_EQ(tokenizer.size(), 78);
    CHECK_EQ(tokenizer.encode("A Zórblat zorbl").ids, Ints{2, 5, 74, 76, 16, 3});
    CHECK_EQ(tokenizer.encode("xzorblaty").word_ids, Ints{-1, 0, 1, 2, -1});
    CHECK_EQ(tokenizer.encode("NEW\tyork qq QQ").ids, Ints{2, 75, 77, 21, 56, 3});
  }
  copy.patch("added_tokens.json", R"({"Zorblat": 78})");
  CHECK_REFUSED("both match", data::Tokenizer(copy.path));
}

TEST_CASE("a saved folder states the tokenizer's settings that were used") {
  const Copy copy;
  copy.patch("tokenizer_config.json",
             R"({"do_lower_case": null, "strip_accents": null, "tokenize_chinese_chars": false})");
  copy.patch("tokenizer.json", R"({"normalizer": {"lowercase": false, "strip_accents": true}})");
  const fs::path saved = copy.saved();
  const nlohmann::json stated = json_in(saved / "tokenizer_config.json");
  CHECK((stated["do_lower_case"] == false && stated["strip_accents"] == true));
  CHECK((json_in(saved / "tokenizer.json")["normalizer"]["handle_chinese_chars"] == false));
  CHECK_EQ(data::Tokenizer(saved).encode("Thé").ids, Ints{2, 68, 3});
}

TEST_CASE("a config may count its labels without naming them, and have sinusoidal positions") {
  const Copy copy("tiny-distilbert");
  copy.patch("config.json", R"({"id2label": null, "num_labels": 3, "sinusoidal_pos_embds": true})");
  const data::Pretrained folder(copy.path);
  CHECK_EQ(folder.config.labels, std::vector<std::string>{"LABEL_0", "LABEL_1", "LABEL_2"});
  nn::BertForTokenClassification model(folder.config);
  CHECK(folder.load(model).missing_keys.empty());
  copy.patch("config.json", R"({"num_labels": 3000000000})");
  CHECK_REFUSED("too small", data::Pretrained(copy.path));
}

TEST_CASE("DistilBERT's tagger has no seq_classif_dropout") {
  const Copy copy("tiny-distilbert");
  copy.patch("config.json",
             R"({"dropout": 0, "attention_dropout": 0, "seq_classif_dropout": null})");
  const data::Pretrained folder(copy.path);
  CHECK_EQ(folder.config.classifier_dropout, 0.2);
  nn::BertForTokenClassification model(folder.config);
  model.train();
  CHECK_CLOSE(model(arange(20)), model(arange(20)));
}

TEST_CASE("a head's rows follow the order of the model's labels") {
  data::Pretrained folder(stored("tiny-bert"));
  nn::BertForSequenceClassification model(folder.config);
  folder.load(model);
  folder.config.labels = {"I-X", "O", "B-X"};
  nn::BertForSequenceClassification turned(folder.config);
  CHECK(folder.load(turned).missing_keys.empty());
  const Tensor ids = tensor({2, 7, 9, 3});
  CHECK_CLOSE(turned(ids), index_select(model(ids), -1, tensor({2, 0, 1})));
  folder.config.labels = {"O", "O", "B-X"};
  nn::BertForSequenceClassification other(folder.config);
  CHECK_EQ(folder.load(other).missing_keys.size(), 2);
}

TEST_CASE("load passes over no weight in silence") {
  const Copy copy;
  copy.add_weight("crf.transitions");
  const data::Pretrained folder(copy.path);
  nn::BertForSequenceClassification model(folder.config);
  CHECK_EQ(folder.load(model).unexpected_keys, std::vector<std::string>{"crf.transitions"});
  copy.patch("config.json", R"({"num_hidden_layers": 1})");
  const data::Pretrained shallow(copy.path);
  nn::BertModel bert(shallow.config);
  CHECK_REFUSED("more layers", shallow.load(bert));
  copy.add_weight("embeddings.LayerNorm.beta");
  CHECK_REFUSED("twice", folder.load(model));
}

TEST_CASE("a saved folder has the model's own settings") {
  const TemporaryFolder scratch;
  for (const char* name : {"tiny-bert", "tiny-distilbert"}) {
    data::Pretrained folder(stored(name));
    nn::BertConfig& config = folder.config;
    config.num_hidden_layers = 1;
    config.num_attention_heads = 4;
    config.hidden_act = nn::Activation::SiLU;
    config.hidden_dropout_prob = 0.3;
    config.attention_probs_dropout_prob = 0.4;
    config.classifier_dropout = 0.5;
    config.pad_token_id.reset();
    if (config.type_vocab_size > 0) config.layer_norm_eps = 0.25;
    nn::BertForSequenceClassification model(config);
    folder.load(model);
    model.bert.config.hidden_act = nn::Activation::ReLU;  // too late to change the model
    folder.save(scratch / name, model);

    const data::Pretrained again(scratch / name);
    CHECK_EQ(again.config.hidden_dropout_prob, 0.3);
    CHECK_EQ(again.config.attention_probs_dropout_prob, 0.4);
    CHECK_EQ(again.config.classifier_dropout, 0.5);
    CHECK_FALSE(again.config.pad_token_id);
    nn::BertForSequenceClassification loaded(again.config);
    CHECK(again.load(loaded).unexpected_keys.empty());
    CHECK_CLOSE(loaded(arange(20)), model(arange(20)));
  }
}

TEST_CASE("a model that a folder cannot describe is not saved") {
  const TemporaryFolder scratch;
  data::Pretrained folder(stored("tiny-distilbert"));
  nn::BertForTokenClassification model(folder.config);
  model.bert.config.labels.pop_back();
  CHECK_REFUSED("3 outputs", folder.save(scratch / "out", model));
  model.bert.encoder.norm.emplace(8);
  CHECK_REFUSED("no place for", folder.save(scratch / "out", model));
  folder.config.layer_norm_eps = 1e-5;
  CHECK_REFUSED("layer_norm_eps",
                folder.save(scratch / "out", nn::BertForTokenClassification(folder.config)));
  folder.config.vocab_size = 70;
  CHECK_REFUSED("vocab_size",
                folder.save(scratch / "out", nn::BertForTokenClassification(folder.config)));
  CHECK_EQ(scratch.files(), 0);
}

TEST_CASE("a huge settings file is refused by name, however little memory there is") {
  const Copy copy;
  fs::resize_file(copy.path / "config.json", 99'000'000);
  CHECK_REFUSED("config.json: expected a regular file of at most", data::Pretrained(copy.path));

  for (const char* file : {"config.json", "tokenizer.json"}) {
    const Copy crowded;
    crowded.replace(file, "{", "{\"a\": [" + repeated("0,", 2'000'000) + "0],");
    const pid_t child = fork();
    if (child == 0) {
      rlim_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlim_t mapped = pages * sysconf(_SC_PAGESIZE);
      const rlimit limit{mapped + (20 << 20), mapped + (20 << 20)};
      if (mapped < rlim_t{1} << 40) setrlimit(RLIMIT_AS, &limit);  // a sanitizer maps terabytes
      _exit(failure_to_refuse([&] { (void)data::Pretrained(crowded.path); }, file).empty() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK_EQ(status, 0);
  }
}
