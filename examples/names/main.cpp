#include "common/command_line.hpp"
#include "names/predict.hpp"
#include "names/saved_model.hpp"
#include "names/train.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-names", "Guesses the language of a surname.");

  names::TrainOptions train;
  program
      .command("train", "Train a model, score it on held-out names and save it",
               [&] { names::train(train); })
      .text("--data", train.data,
            "A folder of LANGUAGE.txt files. Default: a built-in model-written sample")
      .text("--out", train.out, "The model file to write")
      .choice("--cell", train.sizes.cell, names::cell_names, "The recurrent cell")
      .number("--embedding", train.sizes.embedding, 1, names::max_size, "Features for each letter")
      .number("--hidden", train.sizes.hidden, 1, names::max_size,
              "Features of the state, in each direction")
      .number("--layers", train.sizes.layers, 1, names::max_layers, "Recurrent layers")
      .flag("--bidirectional,!--no-bidirectional", train.sizes.bidirectional,
            "Read names both ways (the default), or not")
      .real("--dropout", train.sizes.dropout, 0, 0.99, "The share of features dropped in training")
      .number("--epochs", train.epochs, 1, 1'000'000, "Passes over the names")
      .number("--batch-size", train.batch_size, 1, 1'000'000, "Names in each step")
      .real("--lr", train.lr, 0, 1000, "The first learning rate")
      .number("--seed", train.seed, 0, INT64_MAX,
              "Decides the split, the first weights and the order")
      .number("--threads", train.threads, 1, 1024, "Threads to compute with");

  names::PredictOptions predict;
  program
      .command("predict", "Give the likeliest languages of names", [&] { names::predict(predict); })
      .required("--model", predict.model, "A file that train wrote")
      .number("--top", predict.top, 1, INT64_MAX, "How many languages to give")
      .flag("--json", predict.json, "Print one JSON object for each name")
      .texts("NAME", predict.names, "Default: one name from each line of standard input");

  return program.run(argc, argv);
}
