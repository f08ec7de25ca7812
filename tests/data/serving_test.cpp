// Tokenizers, RoBERTa, embeddings, entities and a model in one file.
#include <thread>

#include "folders.hpp"

namespace {

std::vector<std::string> roberta_texts() {
  std::vector<std::string> texts;
  for (const auto& [name, bytes] : reference("roberta")) {
    if (!name.starts_with("text.")) continue;
    const Ints text = ints(bytes);
    texts.emplace_back(text.begin(), text.end());
  }
  return texts;
}

struct Scorer : nn::Module {
  data::Vocabulary words;
  nn::Embedding embed;
  nn::Dropout drop;

  Scorer(data::Vocabulary known, int64_t width)
      : words(std::move(known)), embed(words.size(), width) {}
  explicit Scorer(const data::ModelFile& file)
      : Scorer(file.vocabulary("words"), file.number("width")) {}
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("drop", drop);
  }
};

}  // namespace

TEST_CASE(
    "tokenizers give the ids, words and offsets of Hugging Face's, and BPE gives the text back") {
  const TensorDict expected = reference("roberta");
  const std::vector<std::string> texts = roberta_texts();
  for (const std::string name : {"tiny-roberta", "split-tokenizer.json", "tiny-bert"}) {
    CAPTURE(name);
    const data::Tokenizer tokenizer(stored(name));
    for (size_t i = 0; i < texts.size(); ++i) {
      const data::Encoding e = tokenizer.encode(texts[i]);
      Ints starts, ends;
      for (const auto& [start, end] : e.offsets) {
        starts.push_back(start);
        ends.push_back(end);
      }
      CHECK_CLOSE(stack({tensor(e.ids), tensor(e.word_ids), tensor(starts), tensor(ends)}),
                  expected.at(fmt::format("{}.{}", name, i)));
    }
    const data::Encoding pair = tokenizer.encode_pair(texts[3], texts[2]);
    CHECK_CLOSE(stack({tensor(pair.ids), tensor(pair.type_ids)}), expected.at(name + ".pair"));
  }
  const data::Tokenizer tokenizer(stored("tiny-roberta"));
  CHECK(tokenizer.decode(tokenizer.encode(texts[2]).ids) == "<s>" + texts[2] + "</s>");
  CHECK(tokenizer.decode(tokenizer.encode("a😁", {5}).ids, {.skip_special_tokens = true}) ==
        "a\uFFFD");
  CHECK(tokenizer.encode_words({"cats", "there"}).ids == tokenizer.encode(" cats there").ids);
  CHECK_REFUSED("no id 300", tokenizer.decode({300}));
  CHECK_REFUSED("not UTF-8", tokenizer.encode("a\xe4"));
}

TEST_CASE("training merges the commonest pair first, and its file opens again") {
  const data::Tokenizer small =
      data::Tokenizer::train({"abab abab", "aaaaa cd"}, {.special_tokens = {"<e>"}});
  const nlohmann::json file = nlohmann::json::parse(small.to_json());
  CHECK(file["model"]["merges"] == nlohmann::json::array({"a a", "a b", "ab ab"}));
  CHECK(data::Tokenizer::from_json(small.to_json()).encode("aaaabab<e>").ids ==
        Ints{257, 257, 'b' + 1, 258, 0});

  const std::vector<std::string> texts = roberta_texts();
  const data::Tokenizer tokenizer =
      data::Tokenizer::train(texts, {.vocab_size = 280, .min_frequency = 1});
  CHECK(tokenizer.size() == 280);
  for (const std::string& text :
       {texts[0], texts[2], repeated("the", 5000), std::string("ż\0\r", 4)})
    CHECK(tokenizer.decode(tokenizer.encode(text).ids) == text);
  CHECK_REFUSED("from 256", data::Tokenizer::train(texts, {.vocab_size = 100}));
}

TEST_CASE("to_json states the settings that a folder's other files gave") {
  const Copy copy("tiny-llama");
  copy.patch(
      "tokenizer_config.json",
      R"({"tokenizer_class": "GPT2Tokenizer", "bos_token": "<s>", "eos_token": "the", "add_prefix_space": true})");
  const data::Tokenizer tokenizer(copy.path);
  const std::string text = roberta_texts()[0];
  CHECK(data::Tokenizer::from_json(tokenizer.to_json()).encode(text).ids ==
        tokenizer.encode(text).ids);
  CHECK(data::Tokenizer(copy.path / "tokenizer.json").encode(text).ids !=
        tokenizer.encode(text).ids);
}

TEST_CASE("any other kind of tokenizer is refused by name") {
  const std::vector<std::pair<std::string, std::string>> changes{
      {R"({"model": {"type": "Unigram"}})", "Unigram"},
      {R"({"model": {"byte_fallback": true}})", "byte_fallback"},
      {R"({"model": {"merges": [["q", "é"]]}})", "a merge needs"},
      {R"({"model": {"merges": [[]]}})", "malformed"},
      {R"({"normalizer": {"type": "NFKC"}})", "NFKC"},
      {R"({"pre_tokenizer": {"type": "Metaspace"}})", "Metaspace"},
      {R"({"pre_tokenizer": null})", "not byte-level"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}}})", "pattern ( is wrong"}};
  for (const auto& change : changes) {
    const Copy copy("tiny-roberta");
    copy.patch("tokenizer.json", change.first);
    CHECK_REFUSED(change.second, data::Tokenizer(copy.path));
  }
  CHECK_REFUSED("not a tokenizer.json", data::Tokenizer(stored("tiny-roberta/config.json")));
}

TEST_CASE("RoBERTa gives the logits of transformers, also once saved") {
  const data::Pretrained folder(stored("tiny-roberta"));
  const TemporaryFolder scratch;
  folder.save(scratch / "saved", folder.open<nn::BertForSequenceClassification>());
  const data::Pretrained again(scratch / "saved");
  const auto model = again.open<nn::BertForSequenceClassification>();
  Tensors ids;
  for (const std::string& text : roberta_texts())
    ids.push_back(tensor(again.tokenizer.encode(text).ids));
  CHECK_CLOSE(model(nn::pad_sequence(ids, {.padding_value = 999})),
              reference("roberta").at("logits"));
  CHECK_CLOSE(model(stack({ids[2], ids[2]}))[1], reference("roberta").at("logits")[2]);
  CHECK(again.max_length() == 64);
  folder.save(scratch / "tagger", nn::BertForTokenClassification(folder.config));
  const data::Tokenizer tagging(scratch / "tagger");
  CHECK(tagging.encode("cats there").ids == tagging.encode_words({"cats", "there"}).ids);
  const auto frozen = folder.open<nn::BertForSequenceClassification>(nn::Weights::Float32);
  folder.save(scratch / "frozen", frozen);
  auto thawed = data::Pretrained(scratch / "frozen").open<nn::BertForSequenceClassification>();
  CHECK_CLOSE(thawed(ids[0]), model(ids[0]));
  nn::freeze(thawed.bert.words, nn::Weights::Int8);
  CHECK_REFUSED("would be lost", folder.load(thawed));
  CHECK_REFUSED("takes 64", model(zeros({65}, DType::Int64)));
}

TEST_CASE("sentence embeddings follow the folder's modules, on any thread") {
  const Copy copy;
  const std::vector<std::string> texts{"a b c d e f", "", "the"};
  const data::Pretrained folder(copy.path);
  const auto bert = folder.open<nn::BertModel>();
  CHECK_CLOSE(data::SentenceEncoder(copy.path).encode(texts)[0],
              bert(tensor(folder.tokenizer.encode(texts[0]).ids)).mean(0));

  data::write_file(copy.path / "modules.json",
                   {R"([{"type": "sentence_transformers.models.Transformer"},
    {"type": "sentence_transformers.models.Pooling", "path": "pool"}, {"type": "sentence_transformers.models.Normalize"}])"});
  CHECK_REFUSED("subfolders", data::SentenceEncoder(copy.path));
  fs::create_directory(copy.path / "pool");
  copy.patch("pool/config.json",
             R"({"pooling_mode_weightedmean_tokens": true, "pooling_mode_cls_token": true})");
  copy.patch("sentence_bert_config.json", R"({"max_seq_length": 5})");
  copy.patch("config_sentence_transformers.json",
             R"({"default_prompt_name": "q", "prompts": {"q": "z "}})");
  const Tensor rows = bert(tensor(folder.tokenizer.encode("z a b").ids));
  const Tensor expected =
      normalize(cat({rows[0], matmul(arange(1.0, 6.0) / 15, rows)}), {.dim = 0});
  const data::SentenceEncoder encoder(copy.path);
  Tensors answers(2);
  std::thread other([&] { answers[1] = encoder.encode(texts); });
  answers[0] = encoder.encode(texts);
  other.join();
  for (const Tensor& answer : answers) CHECK_CLOSE(answer[0], expected);
  CHECK(encoder.encode({}).shape() == Dims{0, 16});
  copy.patch("sentence_bert_config.json", R"({"tokenizer_args": {"do_lower_case": false}})");
  CHECK_REFUSED("tokenizer_args", data::SentenceEncoder(copy.path));
  copy.replace("modules.json", "Normalize", "Dense");
  CHECK_REFUSED("Dense", data::SentenceEncoder(copy.path));
}

TEST_CASE("a model file holds weights, settings and vocabularies, and loads in eval mode") {
  const TemporaryFolder folder;
  const fs::path path = folder / "model";
  const Scorer model(data::Vocabulary::from_counts({{"a", 2}}, {.unknown = "?"}), 3);
  model.embed.weight.detach()[{0, 0}] = -inf;
  data::save_model(
      path, model,
      {{"words", model.words}, {"width", 3}, {"rate", 0.1}, {"on", true}, {"kind", "x"}});
  const auto loaded = data::load_model<Scorer>(path);
  CHECK_CLOSE(loaded.drop(loaded.embed(loaded.words.encode({"new", "a"}))), model.embed.weight);
  const data::ModelFile file(path);
  CHECK((file.real("rate") == 0.1 && file.flag("on") && file.text("kind") == "x"));
  CHECK_REFUSED("its kind is \"x\"", file.number("kind"));
  CHECK_REFUSED("another model's", data::load_model<nn::Dropout>(path));
  CHECK_REFUSED("is not a mine model", data::ModelFile(path, {"mine"}));
  Scorer wide(model.words, 3);
  wide.to(f64);
  data::save_model(path, wide, {{"words", model.words}, {"width", 3}});
  CHECK(data::load_model<Scorer>(path).embed.weight.dtype() == f64);
  CHECK_REFUSED("key \"format\"", data::save_model(path, model, {{"format", 1}}));
  data::save_model(path, model, {}, {.version = 2});
  CHECK_REFUSED("use a newer one", data::ModelFile(path));
  model.embed.weight.detach()[{0, 0}] = test::nan;
  CHECK_REFUSED("diverged", data::save_model(path, model));
}
