#include "lm/generate.hpp"

#include <nlohmann/json.hpp>

#include "common/outputs.hpp"
#include "lm/saved_model.hpp"

namespace lm {
namespace {

constexpr int64_t sequences_at_once = 64;

/// As it was typed, and as the model reads it.
using Prompt = std::pair<std::string, Tensor>;

Prompt encode_prompt(const std::string& text, const std::string& place, const Alphabet& alphabet) {
  require(text.find_first_of("\r\n") == std::string::npos,
          "{} holds a line break, but the model writes single lines", place);
  const std::vector<std::string> characters = characters_of(text, place);
  if (alphabet.pieces)
    return {text,
            pad(tensor(alphabet.pieces->encode(data::normalize(text)).ids), {1, 0}, {boundary})};
  std::vector<int64_t> ids{boundary};
  for (const std::string& character : characters) {
    if (alphabet.characters.contains(character)) {
      ids.push_back(alphabet.characters.id(character));
    } else {
      examples::note(fmt::format("{}: the model passes over \"{}\", which it has never seen", place,
                                 character));
    }
  }
  return {text, tensor(ids)};
}

/// For each prompt, the best `count` by beam search, or else one that is drawn.
std::vector<std::vector<nn::Hypothesis>> continuations(const LanguageModel& model,
                                                       const nn::PackedSequence& prompts,
                                                       const GenerateOptions& options) {
  std::vector<Carried> state(model.blocks.size());
  const nn::Stepper stepper{
      .step = [&](const nn::PackedSequence& ids) { return model.next_logits(ids, state); },
      .select =
          [&](const std::vector<int64_t>& kept) {
            for (Carried& layer : state) layer = layer.select(kept);
          }};
  if (options.beams > 0) {
    return nn::beam_search(stepper, prompts,
                           {.max_new_tokens = options.max_length,
                            .eos_token_id = boundary,
                            .num_beams = options.beams,
                            .length_penalty = 0,
                            .num_return_sequences = options.count});
  }
  std::vector<std::vector<nn::Hypothesis>> drawn;
  for (const nn::Hypothesis& one : nn::sample_search(stepper, prompts,
                                                     {.max_new_tokens = options.max_length,
                                                      .eos_token_id = boundary,
                                                      .temperature = options.temperature,
                                                      .top_k = options.top_k,
                                                      .top_p = options.top_p}))
    drawn.push_back({one});
  return drawn;
}

}  // namespace

void generate(const GenerateOptions& options) {
  require(options.top_p > 0, "--top-p must be above 0");
  if (options.beams > 0) {
    require((options.temperature == 0 || options.temperature == 1) && options.top_k == 0 &&
                options.top_p == 1,
            "--beams draws nothing, so leave out --temperature, --top-k and --top-p");
    require(options.count <= options.beams, "--count {} needs at least as many --beams",
            options.count);
  }
  const SavedModel saved = load(options.model);
  manual_seed(options.seed);

  const std::vector<std::string> typed =
      options.prompts.empty() ? std::vector<std::string>{""} : options.prompts;
  std::vector<Prompt> prompts;
  for (size_t i = 0; i < typed.size(); ++i) {
    prompts.insert(prompts.end(), options.beams > 0 ? 1 : options.count,
                   encode_prompt(typed[i], fmt::format("prompt {}", i + 1), saved.alphabet));
  }
  const int64_t batch_size =
      std::max<int64_t>(sequences_at_once / std::max<int64_t>(options.beams, 1), 1);
  for (const auto& [texts, ids] :
       data::DataLoader(prompts, {.batch_size = batch_size}, data::PackCollate{})) {
    const auto found = continuations(saved.model, ids, options);
    for (size_t i = 0; i < found.size(); ++i) {
      for (const nn::Hypothesis& continuation : found[i]) {
        const std::string line = texts[i] + saved.alphabet.decode(continuation.tokens);
        const nlohmann::ordered_json object{
            {"prompt", texts[i]}, {"text", line}, {"truncated", continuation.truncated}};
        fmt::print("{}\n", options.json ? examples::json_line(object) : data::printable(line));
      }
    }
    examples::flush_output();
  }
}

}  // namespace lm
