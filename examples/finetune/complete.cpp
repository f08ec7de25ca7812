#include "finetune/complete.hpp"

#include <cmath>

#include "common/monitor.hpp"
#include "finetune/recipe.hpp"

namespace finetune {
namespace {

/// Each sample's ids, and the token after each: the completion's and an end token, and no others.
std::vector<Sample> read_completions(const std::string& path, const TrainOptions& options,
                                     const data::PretrainedLlama& folder) {
  std::vector<Sample> samples;
  if (path.empty()) return samples;
  const auto add = [&](const examples::LabelledRow& row) {
    std::vector<int64_t> ids = folder.tokenizer.encode(row.text).ids;
    require(!ids.empty(), "{}: the tokenizer knows nothing of this prompt", row.place);
    std::vector<int64_t> targets(ids.size() - 1, no_label);
    for (const int64_t id : folder.tokenizer.encode(row.label, {.add_special_tokens = false}).ids) {
      ids.push_back(id);
      targets.push_back(id);
    }
    targets.push_back(folder.eos_token_ids[0]);
    require(std::ssize(ids) <= folder.config.max_position_embeddings,
            "{}: the row has {} tokens, but the model only {} positions; shorten it", row.place,
            ids.size(), folder.config.max_position_embeddings);
    samples.emplace_back(tensor(ids), tensor(targets));
  };
  examples::reading(path, [&] { options.table.verbatim("prompt", "completion").read(path, add); });
  require(!samples.empty(), "{} has no rows", path);
  return samples;
}

/// Of the completions' tokens. It is NaN if there are none.
double perplexity(nn::LlamaForCausalLM& model, const std::vector<Sample>& samples,
                  int64_t batch_size) {
  const NoGrad guard;
  model.eval();
  double total = 0, count = 0;
  for (const auto& [ids, targets] :
       data::DataLoader(samples, {.batch_size = batch_size}, data::PackCollate{})) {
    const double tokens = sum(targets.data() != no_label).item();
    total += tokens * model.loss(ids, targets).item();
    count += tokens;
  }
  model.train();
  return count > 0 ? std::exp(total / count) : NAN;
}

/// A few weights of each layer tell one pretrained model from another.
std::string model_digest(const nn::LlamaForCausalLM& model) {
  examples::Digest digest;
  digest.add(to_string(model.embed_tokens(arange(4)).slice(1, 0, 8), "a"));
  for (const nn::TransformerEncoderLayer& layer : model.decoder.layers)
    digest.add(to_string(nn::thawed(layer.linear2.weight)[0].slice(0, 0, 8), "a"));
  return digest.text();
}

}  // namespace

void tune_to_complete(TrainOptions& options) {
  const data::PretrainedLlama folder(options.model);
  require(!folder.eos_token_ids.empty(),
          "{}'s config.json has no \"eos_token_id\" to end a completion with", options.model);
  examples::TrainingOptions& run = options.run;
  begin_run(options, {.batch_size = 8, .lr = 1e-3});
  const int64_t rank = options.lora > 0 ? options.lora : 8;
  const std::vector<Sample> train = read_completions(options.train, options, folder);
  const std::vector<Sample> test = read_completions(options.test, options, folder);
  nn::LlamaForCausalLM model = folder.open(weights_named(options.weights));
  nn::LoRA lora(model.decoder, rank, {.alpha = 2 * static_cast<double>(rank)});
  model.train();
  fmt::print("{} completions to train on, {} to test on\n", train.size(), test.size());

  data::DataLoader loader(train, {.batch_size = run.batch_size, .shuffle = true},
                          data::PackCollate{});
  Descent descent(lora.parameters(), run, loader.size());
  examples::Monitor monitor(run,
                            {{"program", "spool-finetune"},
                             {"--task", options.task},
                             {"--lora", std::to_string(rank)},
                             {"--weights", options.weights},
                             {"the pretrained model's digest", model_digest(model)},
                             {"the data's digest", digest_of({}, train, test)}},
                            {{"lora", lora},
                             {"optimizer", descent.optimizer},
                             {"schedule", descent.schedule},
                             {"loader", loader}},
                            loader.size());
  while (monitor.begin_epoch()) {
    for (const auto& [ids, targets] : loader)
      monitor.end_step(descent.step(model.loss(ids, targets)));
    monitor.end_epoch(perplexity(model, test, run.batch_size));
  }

  examples::require_finite(lora);
  lora.merge();
  folder.save(run.out, model);
  monitor.write_report("Fine-tuned language model");
  fmt::print("saved {}\n", data::printable(run.out));
}

}  // namespace finetune
