#include "common/outputs.hpp"
#include "names/saved_model.hpp"
#include "names/train.hpp"

namespace names {
namespace {

/// A checkpoint that records no --held-out is from before these options existed, and ran as if:
const data::Metadata first_implied_options{{"--held-out", "0.1"},
                                           {"--max-pool", "false"},
                                           {"--letter-dropout", "0"},
                                           {"--weight-decay", "0.01"}};
/// What its command meant by leaving these out.
const data::Metadata first_defaults{{"--epochs", "6"},
                                    {"--batch-size", "32"},
                                    {"--lr", "0.003"},
                                    {"--dropout", "0.3"},
                                    {"--balance", "0"}};

}  // namespace

void TrainOptions::add_to(examples::Command command) {
  command.text("--data", data.path,
               "A folder of LANGUAGE.txt files, or a CSV, TSV or JSON Lines file. Default: a "
               "model-written sample");
  data.table.add_to(command);
  data.labels.add_to(command);
  command
      .real("--held-out", data.held_out, 0, 0.99,
            "The share of each language to score on, and not train on. 0 trains on everything")
      .real("--balance", balance, 0, 1,
            "Trades accuracy for the rare languages: 0 not at all, 1 as if all were equally common")
      .choice("--cell", design.cell, cell_names, "The recurrent cell")
      .number("--embedding", design.embedding, 1, max_size, "Features for each letter")
      .number("--hidden", design.hidden, 1, max_size, "Features of the state, in each direction")
      .number("--layers", design.layers, 1, max_layers, "Recurrent layers")
      .flag("--bidirectional,!--no-bidirectional", design.bidirectional,
            "Read names both ways (the default), or not")
      .flag("--max-pool,!--no-max-pool", design.max_pool,
            "Use each feature's maximum beside the last state (the default), or not")
      .real("--dropout", design.dropout, 0, 0.99,
            "The share of features dropped in training, after each recurrent layer")
      .real("--letter-dropout", design.letter_dropout, 0, 0.99,
            "The same for the letters' features")
      .real("--weight-decay", weight_decay, 0, 100, "How hard AdamW pulls weights towards 0");
  run.add_to(command);
  command_ = command;
}

void TrainOptions::apply(const examples::Team& team) {
  for (const auto& [option, output, purpose] : run.outputs()) {
    if (output.empty()) continue;
    require(!data.would_read(output) && !data.would_read(examples::destination(output)),
            "{} would be read as a language of {}; write it outside that folder", output,
            data.path);
  }
  run.apply(data.files(), team);

  has_first_defaults_ =
      team.any(team.leads() && run.resumes && !run.resumed_settings.contains("--held-out"));
  if (!has_first_defaults_ || !command_) return;
  for (const data::Metadata& defaults : {first_defaults, first_implied_options}) {
    for (const auto& [name, value] : defaults) command_->fall_back(name, value);
  }
}

data::Metadata TrainOptions::settings(const Split& split) const {
  data::Metadata settings{{"program", "spool-names"},
                          {"the data's digest", split.digest},
                          {"--cell", design.cell},
                          {"--embedding", std::to_string(design.embedding)},
                          {"--hidden", std::to_string(design.hidden)},
                          {"--layers", std::to_string(design.layers)},
                          {"--bidirectional", fmt::format("{}", design.bidirectional)},
                          {"--dropout", fmt::format("{}", design.dropout)},
                          {"--held-out", fmt::format("{}", data.held_out)},
                          {"--max-pool", fmt::format("{}", design.max_pool)},
                          {"--letter-dropout", fmt::format("{}", design.letter_dropout)},
                          {"--weight-decay", fmt::format("{}", weight_decay)}};
  if (!has_first_defaults_) return settings;
  for (const auto& [name, value] : first_implied_options) {
    if (settings.at(name) == value) settings.erase(name);
  }
  return settings;
}

Tensor TrainOptions::handicap(const Split& split) const {
  return balance * log(tensor(split.counts).to(DType::Float32));
}

}  // namespace names
