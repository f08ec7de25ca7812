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
  const auto copy = data::Vocabulary::from_json(words.to_json(), {.unknown = "?"});
  CHECK(ints(copy.encode({"\"b\\", "new", "a"})) == Ints{2, 0, 1});
  CHECK(copy.decode(tensor({1, 0})) == Strings{"a", "?"});
  CHECK_REFUSED("never added", data::Vocabulary().id("a"));
  CHECK_REFUSED("out of range", words.token(3));
  CHECK_REFUSED("repeat", data::Vocabulary::from_json(R"(["a", "a"])"));
}
