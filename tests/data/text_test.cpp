#include <spool/data.hpp>

#include "support.hpp"

using Strings = std::vector<std::string>;
using namespace std::string_literals;

TEST_CASE("lines are the same however the file was saved") {
  const TemporaryFolder folder;
  for (const char* bytes : {"a\n\né\n", "a\r\n\r\né\r\n", "a\r\ré", "\uFEFFa\n\né"}) {
    CHECK(data::read_lines(folder.write("lines.txt", bytes)) == Strings{"a", "", "é"});
  }
}

TEST_CASE("text that is not UTF-8 is refused with its place") {
  const TemporaryFolder folder;
  CHECK_REFUSED("latin.txt:2: this is not UTF-8 text; save it as UTF-8",
                data::read_lines(folder.write("latin.txt", "a\nM\xFCller\n")));
  CHECK_REFUSED("wide.txt:1", data::read_lines(folder.write("wide.txt", "a\0b\0"s)));
  CHECK_REFUSED(
      "limit of 1048576 bytes",
      data::read_lines(folder.write("long.txt", std::string(data::max_line_bytes + 1, 'a'))));
  CHECK_REFUSED("No such file", data::read_lines(folder / "missing.txt"));
  CHECK_REFUSED("is a folder", data::read_lines(folder / ""));
}

TEST_CASE("folding keeps accents, however they were typed") {
  CHECK(data::fold_case("MU\u0308LLER\u200B") == "müller");
  CHECK(data::fold_case("Ｒｏｓｓｉ") == "rossi");
  CHECK(data::normalize("E\u0301") == "É");
  CHECK(data::trim("\u00A0 de la\t") == "de la");
  CHECK(data::trim("  ").empty());
  CHECK(data::characters("añ中") == Strings{"a", "ñ", "中"});
}

TEST_CASE("accents are put in order, however many there are") {
  const auto times = [](int count, const std::string& text) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  const bool ordered = data::normalize("a" + times(50'000, "\u0301") + times(50'000, "\u0316")) ==
                       "á" + times(50'000, "\u0316") + times(49'999, "\u0301");
  CHECK(ordered);
  CHECK(data::normalize("\u0301\u0316q\u0307\u0300\u0323") == "\u0316\u0301q\u0323\u0307\u0300");
  CHECK(data::normalize("\u1112\u1161\u11AB") == "한");
  CHECK(data::characters(data::fold_case("\uFDFA")).size() == 18);
}

TEST_CASE("a read error is not the end of the text") {
  const TemporaryFolder folder;
  std::ifstream unreadable(folder / "");
  CHECK_REFUSED("cannot read it: Is a directory", data::LineReader(unreadable, "it").next());
  std::ifstream missing(folder / "missing");
  CHECK_REFUSED("cannot read it: it is not open", data::LineReader(missing, "it").next());
}

TEST_CASE("a vocabulary numbers tokens and survives JSON") {
  data::Vocabulary words({.unknown = "?"});
  words.add_all({"a", "\"b\\", "a"});
  const auto copy = data::Vocabulary::from_json(words.to_json());
  CHECK(data::Vocabulary::from_json(R"(["?", "a"])", {.unknown = "?"}).id("new") == 0);
  CHECK_REFUSED("another unknown", data::Vocabulary::from_json(words.to_json(), {.unknown = "a"}));
  CHECK(ints(copy.encode({"\"b\\", "new", "a"})) == Ints{2, 0, 1});
  CHECK(copy.decode(tensor({1, 0})) == Strings{"a", "?"});
  CHECK_REFUSED("never added", data::Vocabulary().id("a"));
  CHECK_REFUSED("out of range", words.token(3));
  CHECK_REFUSED("repeat", data::Vocabulary::from_json(R"(["a", "a"])"));
}

TEST_CASE("gzip is inflated, in any number of members, and must be whole") {
  // From Python's gzip.compress.
  const std::string header = "\x1f\x8b\x08\0\0\0\0\0\x02\x03"s;
  const std::string first = header + "\xcb\xcf\x4b\xe5\x2a\x29\x07\0\x8a\x0f\x3f\xea\x06\0\0\0"s;
  const std::string second =
      header + "\xcb\xe7\xe5\x2a\xc9\x28\x4a\x4d\x05\0\x30\0\x42\x2c\x08\0\0\0"s;
  const TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) {
    return data::read_lines(folder.write("file", bytes));
  };
  CHECK(read(first + second) == Strings{"one", "two", "three"});
  CHECK(read(first + "\0\0"s) == Strings{"one", "tw"});
  CHECK(read("\x1f!") == Strings{"\x1f!"});
  for (size_t size = 1; size < second.size(); ++size)
    CHECK_REFUSED("the gzip data is truncated", read(first + second.substr(0, size)));
  CHECK_REFUSED("file:2: the gzip data is damaged", read(first + "text"));
  std::string flipped = first;
  flipped[18] ^= 1;
  CHECK_REFUSED("damaged: incorrect data check", read(flipped));
}

TEST_CASE("span scores are those of seqeval 1.2.2") {
  data::SpanScores scores;
  CHECK(scores.f1() == 0);
  scores.update({"B-PER", "I-PER", "O", "B-ORG"}, {"B-PER", "I-PER", "O", "B-LOC"});
  scores.update({"B-ORG", "I-ORG", "I-ORG", "I-PER"}, {"I-ORG", "I-ORG", "B-ORG", "O"});
  scores.update({"B-A-B", "I-A-B", "S-LOC", "E-LOC"}, {"B-A-B", "E-A-B", "S-LOC", "I-LOC"});
  scores.update({"I", "I", "B", "B"}, {"B", "I", "O", "B"});
  CHECK(scores.precision() == doctest::Approx(0.6));
  CHECK(scores.recall() == doctest::Approx(0.6666666666666666));
  CHECK(scores.f1() == doctest::Approx(0.631578947368421));
  CHECK(scores.by_type().at("LOC").f1() == doctest::Approx(0.8));
  CHECK_REFUSED("1 predictions for 0 tags", scores.update({"O"}, {}));
  CHECK_REFUSED("got \"INTJ\"", scores.update({"O"}, {"INTJ"}));
  CHECK(data::are_span_tags({"O", "I-PER"}));
  CHECK_FALSE(data::are_span_tags({"O"}));
  CHECK_FALSE(data::are_span_tags({"B-PER", "SYM"}));
}

TEST_CASE("error rates are those of jiwer 4.0.0") {
  data::ErrorRates rates;
  rates.update("the cat sit on mat", "the cat sat on the mat");
  rates.update("naive café au lait", " naïve  café ");
  rates.update("a b \tc", "a\tb c");
  rates.update("uh", "");
  CHECK(rates.wer() == doctest::Approx(0.8));
  CHECK(rates.cer() == doctest::Approx(0.5));
  data::ErrorRates silence;
  silence.update("a b", "");
  CHECK(silence.wer() == 2);
  CHECK(silence.cer() == 3);
}

TEST_CASE("BMES and BILOU tags mark the spans that BIOES does") {
  for (const Strings& tags :
       {Strings{"B-A", "M-A", "E-A", "S-A", "O"}, Strings{"B-A", "I-A", "L-A", "U-A", "O"}}) {
    CHECK(data::are_span_tags(tags));
    data::SpanScores scores;
    scores.update(tags, {"B-A", "I-A", "E-A", "S-A", "O"});
    CHECK(scores.f1() == 1);
    CHECK(scores.total().support == 2);
  }
  CHECK_FALSE(data::are_span_tags({"L", "U", "O"}));
}

TEST_CASE("a token gets the vector of its closest spelling") {
  data::Vocabulary words;
  words.add_all({"caf\u00e9", "apple", "ne\u0301", "pear"});
  nn::Embedding embed(4, 2);
  std::istringstream file(
      "cafe\u0301 1 1\nApple 9 9\ncut\xC3 9 9\napple 2 2\nn\u00e9 3 3\nPEAR 4 4\nPear 9 9\n");
  CHECK(data::load_word_vectors(file, "file", words, embed, {.fold_case = true}) == 4);
  CHECK_CLOSE(select(embed.weight, 1, 0), tensor({1, 2, 3, 4}));
}

TEST_CASE("text that could steer a terminal is escaped, in errors and printed tapes too") {
  CHECK(data::printable("é\t中\\ \x1b[0m\r\n\xFF\xC0\x80\u009b") ==
        "é\t中\\ \\x1b[0m\\x0d\\n\\xff\\xc0\\x80\\u009b");
  CHECK_REFUSED(R"("a\nb" was never added)", data::Vocabulary().id("a\nb"));
  const Tensor odd = ones({1}).requires_grad_().named("w\xFF\n");
  CHECK(data::is_utf8((odd * 2).tape().to_dot()));
  CHECK(to_string((odd * 2).tape()).find(R"(w\xff\n)") != std::string::npos);
}
