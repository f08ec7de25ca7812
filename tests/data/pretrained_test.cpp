#include <fstream>
#include <spool/data.hpp>

#include "support.hpp"

namespace {

namespace fs = std::filesystem;

fs::path stored(const std::string& name) { return fs::path(SPOOL_REFERENCE_DIR) / name; }

std::vector<std::string> texts_in(const TensorDict& expected) {
  std::vector<std::string> texts;
  for (int i = 0; i < 6; ++i) {
    const Ints bytes = ints(expected.at(fmt::format("text.{}", i)));
    texts.emplace_back(bytes.begin(), bytes.end());
  }
  return texts;
}

void check_tokenizer(const data::WordPiece& tokenizer, const std::string& name) {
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

/// A copy of the tiny BERT to spoil.
struct Copy : TemporaryFolder {
  Copy() { fs::copy(stored("tiny-bert"), path); }

  void replace(const std::string& file, const std::string& old, const std::string& with) const {
    std::string text;
    std::getline(std::ifstream(path / file), text, '\0');
    text.replace(text.find(old), old.size(), with);
    data::write_file(path / file, {text});
  }

  fs::path path = *this / "model";
};

}  // namespace

TEST_CASE("WordPiece gives the ids, types and words that transformers does") {
  for (const char* name : {"tiny-bert", "tiny-distilbert"})
    check_tokenizer(data::WordPiece(stored(name)), name);
  const data::WordPiece tokenizer(stored("tiny-bert"));
  CHECK_EQ(tokenizer.encode("a b c d", {4}).dropped, 2);
  CHECK_REFUSED("not UTF-8", tokenizer.encode("\xff"));
  CHECK_REFUSED("no room", tokenizer.encode_pair("a", "b", {2}));
}

TEST_CASE("WordPiece reads a vocab.txt, with any line ends") {
  const TemporaryFolder folder;
  folder.write(
      "vocab.txt",
      "\xEF\xBB\xBF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\nab \r\nAb\r\n##c\r\n\r\n");
  CHECK_EQ(data::WordPiece(folder / "").size(), 8);
  CHECK_EQ(data::WordPiece(folder / "").encode("Abc abd").ids, Ints{2, 5, 7, 1, 3});
  folder.write("tokenizer_config.json", R"({"do_lower_case": false})");
  CHECK_EQ(data::WordPiece(folder / "").encode("Abc abd").ids, Ints{2, 6, 7, 1, 3});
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
      {"config.json", "\"bert\"", "\"roberta\"", R"("model_type" is "roberta")"},
      {"config.json", "\"gelu\"", "\"swish\"", "hidden_act"},
      {"config.json", "\"hidden_size\": 8", "\"hidden_size\": 80000000", "too small"},
      {"config.json", "\"hidden_size\": 8", R"("hidden_size": "8")", "wrong type"},
      {"config.json", "{", R"({"spool_folder_version": 2,)", "newer spool"},
      {"config.json", "{", "{{", "config.json"},
      {"tokenizer.json", "BertNormalizer", "NFKC", "normalizer/type"},
      {"tokenizer.json", "\"normalized\": false", "\"normalized\": true", "added token"},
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
}
