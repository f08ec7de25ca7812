#include "common/command_line.hpp"
#include "tagger/saved_model.hpp"
#include "tagger/train.hpp"

namespace tagger {
namespace {

void tag(const SavedModel& model, const examples::TaggedFiles& files, const std::string& path) {
  const auto tags_of = [&](const Sentence& words) {
    return model.lexicon.tags.decode(
        model.tagger.predict(batch_of({model.lexicon.encode(words)})).data());
  };
  files.retag(path, tags_of, model.lexicon.tags.tokens());
}

}  // namespace
}  // namespace tagger

int main(int argc, char** argv) {
  examples::Program program("spool-tagger", "Tags words in CoNLL-U and column files.");

  tagger::TrainOptions train;
  examples::Command command =
      program.command("train", "Train a model and save it", [&] { tagger::train(train); });
  command.required("--train", train.train, "A CoNLL-U or column file to learn from")
      .text("--test", train.test, "A CoNLL-U or column file to score the model on")
      .choice("--encoder", train.design.encoder, tagger::encoder_names, "What reads each sentence")
      .flag("--crf", train.design.crf, "Choose each sentence's tags together, with a CRF");
  train.files.add_to(command);
  train.labels.add_to(command);
  train.run.add_to(command);

  std::string model;
  std::string file;
  examples::TaggedFiles files;
  command = program.command("tag", "Write a file back with new tags in its UPOS or last column",
                            [&] { tagger::tag(tagger::load(model), files, file); });
  command.required("--model", model, "A file that train wrote")
      .text("FILE", file, "Default: standard input");
  files.add_to(command);

  return program.run(argc, argv);
}
