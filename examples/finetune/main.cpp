#include "finetune/apply.hpp"
#include "finetune/train.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-finetune",
                            "Tunes a pretrained BERT to classify or tag text, with no padding.");

  finetune::TrainOptions train;
  examples::Command command =
      program.command("train", "Tune a model and save it", [&] { finetune::train(train); });
  command.required("--model", train.model, "A Hugging Face folder with a BERT or a DistilBERT")
      .choice("--task", train.task, {"classify", "tag"},
              "Required: a label for each text, or a tag for each word")
      .required("--train", train.train, "A table to classify, or a CoNLL-U or column file to tag")
      .text("--test", train.test, "Another, to score the model on");
  train.table.add_to(command);
  train.files.add_to(command);
  train.labels.add_to(command);
  train.run.add_to(command);

  finetune::PredictOptions predict;
  program.command("predict", "Classify texts", [&] { finetune::predict(predict); })
      .required("--model", predict.model, "A folder that was tuned to classify")
      .number("--top", predict.top, 1, 1'000'000, "How many labels to show")
      .flag("--json", predict.json, "Print a JSON object for each text")
      .texts("TEXT", predict.texts, "Default: each line of standard input");

  finetune::TagOptions tag;
  command = program.command("tag", "Write a file back with new tags in its UPOS or last column",
                            [&] { finetune::tag(tag); });
  command.required("--model", tag.model, "A folder that was tuned to tag")
      .text("FILE", tag.file, "Default: standard input");
  tag.files.add_to(command);

  return program.run(argc, argv);
}
