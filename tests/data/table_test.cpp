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
