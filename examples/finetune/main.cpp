#include "finetune/complete.hpp"

int main(int argc, char** argv) {
  examples::Program program(
      "spool-finetune",
      "Tunes and runs pretrained encoders and small language models, with no padding.");

  const char* const weights_help =
      "How to hold the frozen weights. Default: float32, or for a Llama what its file holds";
  finetune::TrainOptions train;
  examples::Command command =
      program.command("train", "Tune a model and save it", [&] { finetune::train(train); });
  command
      .required("--model", train.model,
                "A Hugging Face folder with a BERT, a DistilBERT, a RoBERTa or a Llama")
      .choice(
          "--task", train.task, {"classify", "tag", "complete"},
          "Required: a label for each text, a tag for each word, or a completion for each prompt")
      .required("--train", train.train,
                "A table to classify or complete, or a CoNLL-U or column file to tag")
      .text("--test", train.test, "Another, to score the model on")
      .number("--lora", train.lora, 1, 1024, "To complete: the rank of what is trained. Default: 8")
      .choice("--weights", train.weights, finetune::weights_names, weights_help);
  train.table.add_to(command);
  train.files.add_to(command);
  train.labels.add_to(command);
  train.run.add_to(command);

  const auto on_texts = [&](const char* name, const char* about, auto& options, auto* run) {
    return program.command(name, about, [&options, run] { run(options); })
        .required("--model", options.model, "A Hugging Face folder")
        .flag("--json", options.json, "Print a JSON object for each text")
        .texts("TEXT", options.texts, "Default: each line of standard input");
  };
  const auto with_weights = [&](const char* name, const char* about, auto& options, auto* run) {
    return on_texts(name, about, options, run)
        .choice("--weights", options.weights, finetune::weights_names, weights_help);
  };
  finetune::PredictOptions texts;
  with_weights("predict", "Classify texts", texts, finetune::predict)
      .number("--top", texts.top, 1, 1'000'000, "How many labels to show");
  with_weights("entities", "Find names and the like, with a model that tags", texts,
               finetune::entities);
  with_weights("embed", "Give a vector for each text", texts, finetune::embed);
  on_texts("tokenize", "Give each text's ids, as JSON", texts, finetune::tokenize);
  finetune::GenerateOptions prompts;
  with_weights("generate", "Continue each text, with a language model", prompts, finetune::generate)
      .real("--temperature", prompts.temperature, 0, 1000, "Higher is bolder, and 0 is greedy")
      .number("--max-new-tokens", prompts.max_new_tokens, 1, INT32_MAX, "The most tokens to add")
      .number("--threads", prompts.threads, 1, 1024, "Threads to compute with")
      .number("--seed", prompts.seed, 0, INT64_MAX, "Decides every random draw");

  finetune::TagOptions tag;
  command = program.command("tag", "Write a file back with new tags in its UPOS or last column",
                            [&] { finetune::tag(tag); });
  command.required("--model", tag.model, "A folder that was tuned to tag")
      .choice("--weights", tag.weights, finetune::weights_names, weights_help)
      .text("FILE", tag.file, "Default: standard input");
  tag.files.add_to(command);

  return program.run(argc, argv);
}
