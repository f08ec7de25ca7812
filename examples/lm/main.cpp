#include "common/command_line.hpp"
#include "lm/generate.hpp"
#include "lm/train.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-lm", "Models lines of text, character by character.");

  lm::TrainOptions train;
  examples::Command command =
      program.command("train", "Train a model and save it", [&] { lm::train(train); });
  command.required("--text", train.text, "A file of lines to learn from")
      .real("--held-out", train.held_out, 0, 0.9,
            "The share of lines to score on, and not train on")
      .choice("--mixer", train.design.mixer, lm::mixer_names, "What looks back along the line")
      .number("--width", train.design.width, 1, lm::max_width, "Features of each character")
      .number("--layers", train.design.layers, 1, lm::max_layers, "Blocks, each with a mixer")
      .real("--dropout", train.design.dropout, 0, 0.99, "On what each block adds");
  train.run.add_to(command);

  lm::GenerateOptions generate;
  program.command("generate", "Finish each prompt's line", [&] { lm::generate(generate); })
      .required("--model", generate.model, "A file that train wrote")
      .real("--temperature", generate.temperature, 0, 1000, "Higher is bolder, and 0 is greedy")
      .number("--top-k", generate.top_k, 0, INT64_MAX,
              "Draw from this many likeliest characters; 0 is all")
      .real("--top-p", generate.top_p, 0, 1, "Draw from the likeliest that have this probability")
      .number("--beams", generate.beams, 1, 1000, "Search for the likeliest line, and do not draw")
      .number("--count", generate.count, 1, 1'000'000, "Lines for each prompt")
      .number("--max-length", generate.max_length, 1, lm::max_line_characters,
              "The most characters to add")
      .number("--seed", generate.seed, 0, INT64_MAX, "Decides every random draw")
      .flag("--json", generate.json, "Print each line as JSON, with its prompt")
      .texts("PROMPT", generate.prompts, "How a line starts. Default: with nothing");

  return program.run(argc, argv);
}
