#include <nlohmann/json.hpp>
#include <spool/data.hpp>

#include "finetune/complete.hpp"

namespace finetune {

using namespace spool;

namespace {

/// Line breaks stay, but nothing else may control the terminal.
void print_text(std::string_view text) {
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1))
    fmt::print("{}\n", data::printable(text.substr(0, end)));
  fmt::print("{}", data::printable(text));
  examples::flush_output();
}

/// Prints tokens as they come. A character may take up to four, and waits for them all.
class TokenPrinter {
 public:
  explicit TokenPrinter(const data::Tokenizer& tokenizer) : tokenizer_(&tokenizer) {}

  void add(int64_t token) {
    waiting_.push_back(token);
    ++count_;
    if (!text().ends_with("\uFFFD")) flush();
  }
  /// With all the tokens, of which the last may be new.
  void finish(const std::vector<int64_t>& tokens) {
    waiting_.insert(waiting_.end(), tokens.begin() + count_, tokens.end());
    flush();
    print_text("\n");
  }

 private:
  std::string text() const { return tokenizer_->decode(waiting_, {.skip_special_tokens = true}); }
  void flush() {
    print_text(text());
    waiting_.clear();
  }

  const data::Tokenizer* tokenizer_;
  std::vector<int64_t> waiting_;
  int64_t count_ = 0;
};

}  // namespace

void generate(const GenerateOptions& options) {
  const data::PretrainedLlama folder(options.model);
  const nn::LlamaForCausalLM model = folder.open(weights_named(options.weights));
  manual_seed(options.seed);
  set_num_threads(options.threads);
  for_each_text(options, [&](const std::string& prompt) {
    std::vector<int64_t> ids = folder.tokenizer.encode(prompt).ids;
    if (ids.empty() && folder.bos_token_id) ids.push_back(*folder.bos_token_id);
    const int64_t room = folder.config.max_position_embeddings - std::ssize(ids);
    require(room > 0, "the prompt has {} tokens, which leaves none of the model's {} positions",
            ids.size(), folder.config.max_position_embeddings);

    if (!options.json) print_text(prompt);
    TokenPrinter printer(folder.tokenizer);
    nn::KeyValueCache cache;
    bool is_prompt = true;
    const auto step = [&](const nn::PackedSequence& tokens) {
      if (!std::exchange(is_prompt, false) && !options.json)
        printer.add(tokens.data().item<int64_t>());
      return model.next_logits(tokens, cache).slice(1, 0, folder.tokenizer.size());
    };
    const nn::Hypothesis found = nn::sample_search(
        {step, [&](const std::vector<int64_t>& kept) { cache = cache.select(kept); }}, tensor(ids),
        {.max_new_tokens = std::min(options.max_new_tokens, room),
         .eos_token_id = folder.eos_token_ids,
         .temperature = options.temperature})[0];
    if (!options.json) return printer.finish(found.tokens);
    const std::string text =
        prompt + folder.tokenizer.decode(found.tokens, {.skip_special_tokens = true});
    print_line(
        examples::json_line({{"prompt", prompt}, {"text", text}, {"truncated", found.truncated}}));
  });
}

}  // namespace finetune
