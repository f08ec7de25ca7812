#include "common/labelled_table.hpp"

#include <spool/autograd/error.hpp>
#include <spool/data/files.hpp>
#include <spool/data/table.hpp>

#include "common/outputs.hpp"

namespace examples {

using namespace spool;

void LabelledTable::add_to(Command command) {
  command
      .text(nouns().text_option, columns_[0],
            fmt::format("A table's column of {0}s. Default: {0}", nouns_[0]))
      .text(nouns().label_option, columns_[1],
            fmt::format("A table's column of {0}s. Default: {0}", nouns_[1]))
      .flag("--no-header", no_header_,
            "The table has no header. Its columns are numbers from 1, by default 1 and 2")
      .flag("--no-quotes", no_quotes_, "A quote in the table is an ordinary character");
}

LabelledTable LabelledTable::verbatim(const std::string& text, const std::string& label) const {
  LabelledTable other = *this;
  other.nouns_ = {text, label};
  other.trims_ = false;
  return other;
}

void LabelledTable::read(const std::string& path,
                         const std::function<void(const LabelledRow&)>& take) const {
  const auto column = [&](size_t i) {
    return !columns_[i].empty() ? columns_[i] : no_header_ ? std::to_string(i + 1) : nouns_[i];
  };
  require(column(0) != column(1), "the {} and the {} cannot both be column {}", nouns_[0],
          nouns_[1], column(0));
  std::ifstream input = data::open_file(path);
  data::TableReader table(input, path, {column(0), column(1)},
                          {.header = !no_header_,
                           .quotes = !no_quotes_,
                           .no_header_option = "--no-header",
                           .no_quotes_option = "--no-quotes",
                           .column_options = {nouns().text_option, nouns().label_option},
                           .trims = trims_});
  int64_t rows = 0;
  int64_t blank = 0;
  for (; const auto fields = table.next(); ++rows) {
    const LabelledRow row{(*fields)[0], (*fields)[1], table.place()};
    if (data::trim(data::fold_case(row.text)).empty()) {  // folding drops invisible characters
      ++blank;
      continue;
    }
    require(!row.label.empty(), "{}: the row's {} is empty; fill it in, or remove the row",
            row.place, no_header_ ? nouns_[1] : column(1));
    take(row);
  }
  if (blank > 0)
    note(fmt::format("{}: skipped {} of {} rows, whose {} is blank", path, blank, rows, nouns_[0]));
}

}  // namespace examples
