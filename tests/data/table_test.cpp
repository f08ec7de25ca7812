#include <spool/data.hpp>
#include <sstream>

#include "support.hpp"

namespace {

using Rows = std::vector<std::vector<std::string>>;

Rows read(const std::string& text, const std::vector<std::string>& columns = {"name", "language"},
          const data::TableOptions& options = {}) {
  std::istringstream input(text);
  data::TableReader table(input, "file", columns, options);
  Rows rows;
  while (auto row = table.next()) rows.push_back(*row);
  return rows;
}

}  // namespace

TEST_CASE("a table reads the same however it was saved") {
  for (const char* text : {
           "name,language\n\"Berg, von\",German\n\"O\"\"Neil\",Irish\n",
           "\xEF\xBB\xBFName;Language\r\nBerg, von;German\r\n;\r\n\r\nO\"Neil;Irish",
           "LANGUAGE\tnote\t name \rGerman\t\tBerg, von\rIrish\t\"two\rlines\"\t O\"Neil \t\t\r",
           "A \"title, with a name\nsep=;\n\n\"name\";\"language\";x\n \"Berg, von\" "
           ";German\nname;language;x\nO\"Neil;Irish;1\n",
       }) {
    CAPTURE(text);
    CHECK(read(text) == Rows{{"Berg, von", "German"}, {"O\"Neil", "Irish"}});
  }
}

TEST_CASE("a header or a title may have line breaks in quotes") {
  for (const char* text : {
           "\"Entry\n(page, line)\",name,language,count\n1,Smith,English,7\n",
           "name;language;\"count\r\n\r\n(all)\"\r\nSmith;English;7\r\n",
           "\"a\nb\",\"name\n\",language\n\"a\nb\",\"name\n\",language\n1,Smith,English\n",
           "\"It has\nlanguage, name\nand no more\"\nname,language\nSmith,English\n",
           "\"An open title\nname,language\nSmith,English\n",
           "\"An open title\nname,language\n\"Smith\",English\n",
       }) {
    CAPTURE(text);
    CHECK(read(text) == Rows{{"Smith", "English"}});
  }
  CHECK_REFUSED("file:3: the row has 1", read("\"a\nb\",name,language\nSmith\n"));
  CHECK_REFUSED("file:3: the row has 1", read("\"open\nname,language\nSmith\nLee,Korean\n"));
}

TEST_CASE("an ambiguous table is refused with the line and the cause") {
  CHECK_REFUSED("likeliest line has \"surname\", \"language\"", read("surname,language\na,b\n"));
  CHECK_REFUSED("no header", read(""));
  CHECK_REFUSED("file:3: the row has 4 fields",
                read("name,language,notes\nLee,Korean,\nSmith, Jr,English,\n"));
  CHECK_REFUSED("file:1: two columns", read("name,language,Name\n"));
  CHECK_REFUSED("file:2: the row has 3 fields", read("name,language\nBerg, von,German\n"));
  CHECK_REFUSED("file:2: the row has 1 fields", read("name,language\nBerg\n"));
  CHECK_REFUSED("file:2: a quote is left open", read("name,language\n\"a,b\nc,d\n"));
  CHECK_REFUSED("file:2: a quote is left open", read("name,language\n\"a,b\n\"c\",d\n"));
  CHECK_REFUSED("file:2: this is not UTF-8", read("name,language\nMu\xF1oz,Spanish\n"));
  CHECK_REFUSED("file:2: the row is longer than the limit",
                read("name,language\n\"" + std::string(2 << 20, '\n')));
}

TEST_CASE("a table with no header goes by column number") {
  const auto numbered = [](const std::string& text, const std::string& column = "2") {
    return read(text, {column, "1"}, {.header = false});
  };
  for (const char* text : {
           "German,\"Berg, von\"\nIrish,Ryan,\n",
           "sep=;\n\n;\nGerman;Berg, von\r\nIrish;Ryan",
           "German\tBerg, von\ta,b\n\nIrish\tRyan\t\"c\nd\"\n",
       }) {
    CAPTURE(text);
    CHECK(numbered(text) == Rows{{"Berg, von", "German"}, {"Ryan", "Irish"}});
  }
  CHECK(numbered("").empty());
  CHECK_REFUSED("file:2: the row has 3 fields, but the first has 2", numbered("a,b\nc,d,e\n"));
  CHECK_REFUSED("file:2: the row has 1 fields", numbered("Berg, von\nRyan\n", "1"));
  CHECK_REFUSED("file:1: there is no column 3", numbered("a,b\n", "3"));
  for (const char* column : {"0", "-1", "name", "2x", ""})
    CHECK_REFUSED("a number from 1", numbered("a,b\n", column));
  CHECK_REFUSED("use .header = false", read("Ryan,Irish\n"));
}

TEST_CASE("a quote can be an ordinary character") {
  const std::string text = "name\tlanguage\n\"No,\" he said\ta\n\"Yes\"\t\"b\n";
  CHECK(read(text, {"name", "language"}, {.quotes = false}) ==
        Rows{{"\"No,\" he said", "a"}, {"\"Yes\"", "\"b"}});
  CHECK_REFUSED("use .quotes = false", read(text));
  CHECK_REFUSED("use .quotes = false", read("name\tlanguage\n\"a\tb\"\n"));
}

TEST_CASE("stray quotes neither swallow rows nor vanish") {
  CHECK_REFUSED("file:3: a quote opens a field that runs over 3 lines",
                read("name\tlanguage\na\tx\n\"b\tx\nc\tx\nd\"\tx\n"));
  CHECK_REFUSED(".quotes = false", read("language\tname\nx\t\"b\n\nx\tc\"\n"));
  CHECK(read("name\tlanguage\n\"b\nc\"\tx\n") == Rows{{"b\nc", "x"}});
  CHECK(read("name,language\n\"b,\nc\",x\n") == Rows{{"b,\nc", "x"}});
  for (const char* text :
       {"name\tlanguage\n\"x\" or \"y\"\t\"z\" too\n", "name,language\n\"x\" or \"y\",\"z\" too\n"})
    CHECK(read(text) == Rows{{R"("x" or "y")", R"("z" too)"}});
}

TEST_CASE("rows above the header are refused, but a title is not") {
  CHECK_REFUSED("file:3: full rows stand above",
                read("Abe,Japanese\nLee,Korean\nname,language\nRyan,Irish\n"));
  CHECK_REFUSED("full rows stand above", read("Abe\tJapanese\nname\tlanguage\n"));
  CHECK_REFUSED("full rows stand above", read("Abe, Japanese\nname, language\nRyan, Irish\n"));
  CHECK_REFUSED("full rows stand above", read("Abe,Japanese\nMo,\nname,language\nRyan,Irish\n"));
  for (const std::string title :
       {"Names, by language\n", "Exported,2024\n\n", "Names,\n", "# a,b\n"})
    CHECK(read(title + "name,language\nRyan,Irish\n") == Rows{{"Ryan", "Irish"}});
}

TEST_CASE("JSON Lines is a table whose keys are its columns") {
  const std::string lines =
      "\n{\"name\": \" O\\\"Neil, \\u00e9\", \"language\": 7, \"more\": [{}]}\r\n\r\n"
      "{ \"Language\":true,\"NAME\":null}";
  CHECK(read(lines) == Rows{{"O\"Neil, é", "7"}, {"", "true"}});
  CHECK(read("// a note" + lines) == read(lines));
  CHECK_REFUSED("leave out .header = false", read(lines, {"1", "2"}, {.header = false}));
  CHECK_REFUSED(
      R"(file:1: there is no key "language"; the object has "kind", "name". To use another column for "language", give --label)",
      read(R"({"name": "a", "kind": "b"})", {"name", "language"},
           {.column_options = {"--name", "--label"}}));
  CHECK_REFUSED("is a JSON array", read(R"({"name": "a", "language": [0, 2]})"));
  CHECK_REFUSED("file:4: this is not a whole JSON object",
                read("\n" + lines.substr(1, lines.find('\r')) + "\n\n{\"name\""));
  CHECK_REFUSED("no array around them", read("[\n  {\n    \"name\": \"a\"\n"));
}
