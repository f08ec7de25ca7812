#include <spool/data.hpp>
#include <sstream>

#include "support.hpp"

namespace {

using Rows = std::vector<std::vector<std::string>>;

Rows read(const std::string& text) {
  std::istringstream input(text);
  data::TableReader table(input, "file", {"name", "language"});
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
