#include "common/command_line.hpp"
#include "names/predict.hpp"
#include "names/train.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-names", "Guesses the language of a surname.");

  names::TrainOptions train;
  train.add_to(program.command("train", "Train a model, score it on held-out names and save it",
                               [&] { names::train(train); }));

  names::PredictOptions predict;
  program
      .command("predict", "Give the likeliest languages of names", [&] { names::predict(predict); })
      .required("--model", predict.model, "A file that train wrote")
      .number("--top", predict.top, 1, INT64_MAX, "How many languages to give")
      .flag("--json", predict.json, "Print one JSON object for each name")
      .texts("NAME", predict.names, "Default: one name from each line of standard input");

  return program.run(argc, argv);
}
