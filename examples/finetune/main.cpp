#include "finetune/apply.hpp"
#include "finetune/train.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-finetune",
                            "Tunes a pretrained BERT to classify or tag text, with no padding.");

  finetune::TrainOptions train;
  examples::Command command =
      program.command("train", "Tune a model and save it", [&] { finetune::train(train); });
  command
      .required("--model", train.model,
                "A Hugging Face folder with a BERT, a DistilBERT or a RoBERTa")
      .choice("--task", train.task, {"classify", "tag"},
              "Required: a label for each text, or a tag for each word")
      .required("--train", train.train, "A table to classify, or a CoNLL-U or column file to tag")
      .text("--test", train.test, "Another, to score the model on");
  train.table.add_to(command);
  train.files.add_to(command);
  train.labels.add_to(command);
  train.run.add_to(command);

  finetune::PredictOptions texts;
  const auto on_texts = [&](const char* name, const char* about, const char* model, auto* run) {
    return program.command(name, about, [&texts, run] { run(texts); })
        .required("--model", texts.model, model)
        .flag("--json", texts.json, "Print a JSON object for each text")
        .texts("TEXT", texts.texts, "Default: each line of standard input");
  };
  on_texts("predict", "Classify texts", "A folder that was tuned to classify", finetune::predict)
      .number("--top", texts.top, 1, 1'000'000, "How many labels to show");
  on_texts("entities", "Find names and the like in texts", "A folder that was tuned to tag",
           finetune::entities);
  on_texts("embed", "Give a vector for each text", "A sentence-transformers folder",
           finetune::embed);
  on_texts("tokenize", "Give each text's ids, as JSON", "A folder with a tokenizer",
           finetune::tokenize);

  finetune::TagOptions tag;
  command = program.command("tag", "Write a file back with new tags in its UPOS or last column",
                            [&] { finetune::tag(tag); });
  command.required("--model", tag.model, "A folder that was tuned to tag")
      .text("FILE", tag.file, "Default: standard input");
  tag.files.add_to(command);

  return program.run(argc, argv);
}
