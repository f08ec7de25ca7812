#include <spool/data.hpp>
#include <sstream>

#include "support.hpp"

namespace {

std::string row(const std::string& id, const std::string& form, const std::string& upos) {
  return fmt::format("{}\t{}\t_\t{}\t_\t_\t_\t_\t_\t_\r\n", id, form, upos);
}

std::vector<data::TaggedSentence> parse_conllu(const std::string& text) {
  std::istringstream input(text);
  data::ConlluReader reader(input, "file");
  std::vector<data::TaggedSentence> sentences;
  while (auto sentence = reader.next()) sentences.push_back(*sentence);
  return sentences;
}

}  // namespace

TEST_CASE("CoNLL-U's comments, ranges and empty nodes are kept, but are not words") {
  const auto text = [](const std::string& first, const std::string& second) {
    return "\xEF\xBB\xBF# text = x\r\n" + row("1-2", "both", "_") + row("1", "New York", first) +
           row("1.1", "gone", "VERB") + row("2 ", " e\xCC\x81", second) + "\t\r\n";
  };
  const auto sentences = parse_conllu(text("PROPN", " X") + "\n" + row("1", "#", "SYM"));
  REQUIRE(sentences.size() == 3);
  const auto words = sentences[0].words();
  REQUIRE(words.size() == 2);
  CHECK(words[0].form == "New York");
  CHECK(words[1].form + words[1].tag + words[1].place == "éXfile:5");
  CHECK(sentences[0].with_tags({"A", "BB"}) == text("A", "BB"));
  CHECK(sentences[1].with_tags({}) == "\n");
  CHECK(sentences[2].words()[0].form == "#");
}

TEST_CASE("what is not CoNLL-U is refused with its line") {
  CHECK_REFUSED("file:1: expected 10 fields", parse_conllu("1 word _ NOUN _ _ _ _ _ _"));
  CHECK_REFUSED("file:2: expected word 2", parse_conllu(row("1", "a", "X") + row("1", "b", "X")));
  CHECK_REFUSED("file:3: expected word 1",
                parse_conllu(row("1", "a", "X") + "\n" + row("2", "b", "X")));
  CHECK_REFUSED("FORM is empty", parse_conllu(row("1", "", "X")));
  std::string endless;
  for (int id = 1; id <= 10'001; ++id) endless += row(std::to_string(id), "a", "X");
  CHECK_REFUSED("limit of 10000 words", parse_conllu(endless));
}

TEST_CASE("CoNLL-U Plus is read by the names of its columns") {
  const std::string swapped =
      "# global.columns = ID FORM UPOS LEMMA XPOS FEATS HEAD DEPREL DEPS MISC\n"
      "1\tdogs\tNOUN\tdog\t_\t_\t_\t_\t_\t_\n\n";
  const std::string narrow = "#global.columns=FORM  PARSEME:MWE UPOS\r\n# text = #\r\n#\t*\t";
  const auto sentences = parse_conllu(swapped + narrow + "SYM\r\n");
  REQUIRE(sentences.size() == 2);
  CHECK(sentences[0].words().at(0).tag == "NOUN");
  CHECK(sentences[1].words().at(0).form == "#");
  CHECK(sentences[1].with_tags({"X"}) == narrow + "X\r\n");
  CHECK(parse_conllu("# global.columns = UPOS FORM ID\n_\tab\t1-2\nX\ta\t1\n")[0].words().size() ==
        1);
  CHECK_REFUSED("file:1: global.columns must name UPOS once",
                parse_conllu("# global.columns = ID FORM\n"));
  CHECK_REFUSED("must name FORM once", parse_conllu("# global.columns = FORM FORM UPOS\n"));
  CHECK_REFUSED("file:2: expected 3 fields",
                parse_conllu("# global.columns = ID FORM UPOS\n" + row("1", "a", "X")));
}

TEST_CASE("a column file has the word first and the tag last") {
  // The words with their tags, and the text with X for each tag.
  const auto retag = [](const std::string& text) {
    std::istringstream input(text);
    data::TaggedReader reader(input, "file");
    std::string seen;
    std::string written;
    while (const auto sentence = reader.next()) {
      for (const auto& word : sentence->words()) seen += word.form + "/" + word.tag + " ";
      written += sentence->with_tags(std::vector<std::string>(sentence->words().size(), "X"));
      seen += "|";
    }
    return seen + written;
  };
  CHECK(retag("-DOCSTART- -X- O\n\n1 CD O\n#  SYM B-A \r\n") ==
        "||1/O #/B-A |-DOCSTART- -X- O\n\n1 CD X\n#  SYM X \r\n");
  CHECK(retag("\uFEFF#\tO\nNew York\tB-LOC\t\n\t\nb O") ==
        "#/O New York/B-LOC |b/O |\uFEFF#\tX\nNew York\tX\t\n\t\nb X");
  CHECK(retag("1\n2 \n") == "1/ 2/ |1\tX\n2\tX \n");
  CHECK(retag("# a\n" + row("1", "a", "SYM")) == "a/SYM |# a\n" + row("1", "a", "X"));
  CHECK(retag("1\ta\t\t\t\t\t\t\t\t") == "a/ |1\ta\t\tX\t\t\t\t\t\t");
  CHECK_REFUSED("file:2: the line has 1 fields, but the first word's has 2", retag("a O\nb\n"));
  CHECK_REFUSED("file:1: expected 10 fields", retag("1 word _ NOUN _ _ _ _ _ _"));
}

TEST_CASE("column files are read as they are published") {
  const auto seen = [](const std::string& text, const data::TaggedOptions& options = {}) {
    std::istringstream input(text);
    data::TaggedReader reader(input, "file", options);
    std::string words;
    while (const auto sentence = reader.next()) {
      for (const auto& word : sentence->words()) words += word.form + "/" + word.tag + " ";
    }
    return words + std::string(reader.wordless_lines(), '!');
  };
  for (const char* text : {
           "0\tOla\tB-PER\n1\tleft\tO\n",
           "1 Ola B-PER\n\n1 left O\n",
           "# id 1\tdomain=en\nOla _ _ B-PER\n\n# id 2 domain=en\nleft _ _ O\n",
           "# sent_id = 1\n# text = Ola left\n1\tOla\tB-PER\t-\tme\n2\tleft\tO\t-\t-\n",
           "#\thttp://a\t[2009]\t\n1\tOla\tB-PER\tO\n2\tleft\tO\tO\n",
           "1\tOla\tNNP\tB-PER\n2\tleft\tVBD\tO\n",
           "# a note\n\n# sent_id = 1\nOla\t\tB-PER\n\n# two\nleft\tO\n",
       }) {
    CAPTURE(text);
    CHECK(seen(text) == "Ola/B-PER left/O ");
  }
  CHECK(seen("#love\tO\n#\tSYM\n\n#\tSYM\n") == "#love/O #/SYM #/SYM ");
  CHECK(seen("# SYM\n1 CD\n") == "#/SYM 1/CD ");
  CHECK(seen("#love\n#fun\n") == "#love/ #fun/ ");
  CHECK(seen("1 CD O\n2 CD O\ngo VB O\n") == "1/O 2/O go/O ");
  CHECK(seen("\tO\na\tO\n \tO\nola\tB-creative work\n") == "a/O ola/B-creative work !!");
  CHECK(seen("B-PER x Ola\n", {.word_column = 3, .tag_column = 1}) == "Ola/B-PER ");
  CHECK(seen("1\tdogs\tdog\tNOUN\tNNS\t_\t_\t_\t_\t_\n", {.word_column = 3, .tag_column = 5}) ==
        "dog/NNS ");
  CHECK_REFUSED("say which with .tag_column", seen("1\ta\tDET\tx\n2\tb\tNOUN\ty\n"));
  CHECK_REFUSED("file:1: .tag_column is 3, but", seen("a\tO\n", {.tag_column = 3}));
  CHECK_REFUSED("file:4: the first sentence's words were numbered",
                seen("1 CD O\n2 CD O\n\ngo VB O\n"));
}

TEST_CASE("a sentence gives any column, and stays readable whatever its new tags") {
  const auto first = [](const std::string& text) {
    std::istringstream input(text);
    return data::TaggedReader(input, "file").next().value_or(data::TaggedSentence());
  };
  CHECK(first("1\tdogs\tdog\tNOUN\t_\t_\t_\t_\t_\t_\n").column(3) ==
        std::vector<std::string>{"dog"});
  CHECK_REFUSED("file:1: there is no column 3", first("a O\n").column(3));
  CHECK(first("a N O\nb N O\n").with_tags({"B-creative work", "O"}) ==
        "a\tN\tB-creative work\nb N O\n");
  CHECK(first("1 a\n2 b\n").with_tags({"X", "Y"}) == "1\ta\tX\n2\tb\tY\n");
}
