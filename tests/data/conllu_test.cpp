#include <spool/data.hpp>
#include <sstream>

#include "support.hpp"

namespace {

std::string row(const std::string& id, const std::string& form, const std::string& upos) {
  return fmt::format("{}\t{}\t_\t{}\t_\t_\t_\t_\t_\t_\r\n", id, form, upos);
}

std::vector<data::TaggedSentence> read(const std::string& text) {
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
  const auto sentences = read(text("PROPN", " X") + "\n" + row("1", "#", "SYM"));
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
  CHECK_REFUSED("file:1: expected 10 fields", read("1 word _ NOUN _ _ _ _ _ _"));
  CHECK_REFUSED("file:2: expected word 2", read(row("1", "a", "X") + row("1", "b", "X")));
  CHECK_REFUSED("file:3: expected word 1", read(row("1", "a", "X") + "\n" + row("2", "b", "X")));
  CHECK_REFUSED("FORM is empty", read(row("1", "", "X")));
  std::string endless;
  for (int id = 1; id <= 10'001; ++id) endless += row(std::to_string(id), "a", "X");
  CHECK_REFUSED("limit of 10000 words", read(endless));
}

TEST_CASE("CoNLL-U Plus is read by the names of its columns") {
  const std::string swapped =
      "# global.columns = ID FORM UPOS LEMMA XPOS FEATS HEAD DEPREL DEPS MISC\n"
      "1\tdogs\tNOUN\tdog\t_\t_\t_\t_\t_\t_\n\n";
  const std::string narrow = "#global.columns=FORM  PARSEME:MWE UPOS\r\n# text = #\r\n#\t*\t";
  const auto sentences = read(swapped + narrow + "SYM\r\n");
  REQUIRE(sentences.size() == 2);
  CHECK(sentences[0].words().at(0).tag == "NOUN");
  CHECK(sentences[1].words().at(0).form == "#");
  CHECK(sentences[1].with_tags({"X"}) == narrow + "X\r\n");
  CHECK(read("# global.columns = UPOS FORM ID\n_\tab\t1-2\nX\ta\t1\n")[0].words().size() == 1);
  CHECK_REFUSED("file:1: global.columns must name UPOS once", read("# global.columns = ID FORM\n"));
  CHECK_REFUSED("must name FORM once", read("# global.columns = FORM FORM UPOS\n"));
  CHECK_REFUSED("file:2: expected 3 fields",
                read("# global.columns = ID FORM UPOS\n" + row("1", "a", "X")));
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
  CHECK_REFUSED("file:1: expected 10 fields", retag("1 a DET\n2 b NOUN\n"));
  CHECK_REFUSED("file:1: expected 10 fields", retag("1 word _ NOUN _ _ _ _ _ _"));
}
