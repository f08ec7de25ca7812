#include "common/command_line.hpp"
#include "lm/generate.hpp"
#include "lm/train.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-lm",
                            "Models lines of text, by characters or by byte-pair pieces.");

  lm::TrainOptions train;
  train.add_to(program.command("train", "Train a model and save it", [&] { lm::train(train); }));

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
              "The most characters or pieces to add")
      .number("--seed", generate.seed, 0, INT64_MAX, "Decides every random draw")
      .flag("--json", generate.json, "Print each line as JSON, with its prompt")
      .texts("PROMPT", generate.prompts, "How a line starts. Default: with nothing");

  return program.run(argc, argv);
}
