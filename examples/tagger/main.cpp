#include <iostream>

#include "common/command_line.hpp"
#include "common/outputs.hpp"
#include "tagger/saved_model.hpp"
#include "tagger/train.hpp"

namespace tagger {
namespace {

void tag(const SavedModel& model, std::istream& input, const std::string& name) {
  data::ConlluReader reader(input, name);
  while (const auto sentence = reader.next()) {
    std::vector<std::string> tags;
    if (const Sentence words = sentence->words(); !words.empty())
      tags = model.lexicon.tags.decode(
          model.tagger.predict(batch_of({model.lexicon.encode(words)})).data());
    fmt::print("{}", sentence->with_upos(tags));
    examples::flush_output();  // another program may wait for this before it sends the next
  }
}

void tag(const std::string& model, const std::string& path) {
  const bool piped = path.empty() || path == "-";
  examples::require_not_standard_output(piped ? "/dev/stdin" : path);
  if (piped) return tag(load(model), std::cin, "standard input");
  std::ifstream input = data::open_file(path);
  tag(load(model), input, path);
}

}  // namespace
}  // namespace tagger

int main(int argc, char** argv) {
  examples::Program program("spool-tagger", "Tags parts of speech in CoNLL-U files.");

  tagger::TrainOptions train;
  examples::Command command =
      program.command("train", "Train a model and save it", [&] { tagger::train(train); });
  command.required("--train", train.train, "A CoNLL-U file to learn from")
      .text("--test", train.test, "A CoNLL-U file to score the model on")
      .choice("--encoder", train.design.encoder, tagger::encoder_names, "What reads each sentence")
      .flag("--crf", train.design.crf, "Choose each sentence's tags together, with a CRF");
  train.run.add_to(command);

  std::string model;
  std::string file;
  program
      .command("tag", "Write a CoNLL-U file back with new tags in its UPOS column",
               [&] { tagger::tag(model, file); })
      .required("--model", model, "A file that train wrote")
      .text("FILE", file, "Default: standard input");

  return program.run(argc, argv);
}
