#include "common/outputs.hpp"
#include "names/saved_model.hpp"
#include "names/train.hpp"

namespace names {

void TrainOptions::add_to(examples::Command command) {
  command
      .text("--data", data.path,
            "A folder of LANGUAGE.txt files, or a CSV or TSV file. Default: a model-written sample")
      .text("--name-column", data.name_column, "A table's column of names")
      .text("--label-column", data.label_column, "A table's column of languages")
      .choice("--cell", sizes.cell, cell_names, "The recurrent cell")
      .number("--embedding", sizes.embedding, 1, max_size, "Features for each letter")
      .number("--hidden", sizes.hidden, 1, max_size, "Features of the state, in each direction")
      .number("--layers", sizes.layers, 1, max_layers, "Recurrent layers")
      .flag("--bidirectional,!--no-bidirectional", sizes.bidirectional,
            "Read names both ways (the default), or not")
      .real("--dropout", sizes.dropout, 0, 0.99, "The share of features dropped in training");
  run.add_to(command);
}

void TrainOptions::apply(const examples::Team& team) const {
  for (const std::string& output : run.outputs()) {
    if (output.empty()) continue;
    require(!data.would_read(output) && !data.would_read(examples::destination(output)),
            "{} would be read as a language of {}; write it outside that folder", output,
            data.path);
  }
  run.apply(data.files(), team);
}

data::Metadata TrainOptions::settings(const Split& split) const {
  return {{"program", "spool-names"},
          {"the data's digest", split.digest},
          {"--cell", sizes.cell},
          {"--embedding", std::to_string(sizes.embedding)},
          {"--hidden", std::to_string(sizes.hidden)},
          {"--layers", std::to_string(sizes.layers)},
          {"--bidirectional", fmt::format("{}", sizes.bidirectional)},
          {"--dropout", fmt::format("{}", sizes.dropout)}};
}

}  // namespace names
