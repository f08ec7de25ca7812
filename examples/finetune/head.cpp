#include "finetune/head.hpp"

namespace finetune {
namespace {

/// Fine-tuning learns the rest.
constexpr size_t most_samples = 4096;

/// Each first token's features, and the labels.
std::pair<Tensor, Tensor> features_of(const nn::BertModel& encoder,
                                      const std::vector<Sample>& samples) {
  const NoGrad guard;
  std::vector<Sample> chosen;
  for (const size_t i : randperm(std::ssize(samples)).to_vector<size_t>()) {
    if (chosen.size() < most_samples) chosen.push_back(samples[i]);
  }
  std::vector<Tensor> features, labels;
  for (const auto& [ids, label] :
       data::DataLoader(chosen, {.batch_size = 32}, data::PackCollate{})) {
    features.push_back(nn::first_step(encoder(ids)));
    labels.push_back(nn::first_step(label));
  }
  return {cat(features), cat(labels)};
}

}  // namespace

void fit_head(nn::BertForSequenceClassification& model, const std::vector<Sample>& samples) {
  model.eval();
  const auto [features, labels] = features_of(model.bert, samples);
  const auto [count, width] = features.shape<2>();
  {
    // The layer before the head only centres and scales, into the range where tanh is nearly
    // straight.
    const NoGrad guard;
    const Tensor centre = features.mean(0);
    const Tensor scale = 0.6 / features.pow(2).mean().sqrt().clamp({.min = 1e-3});
    model.pooler.weight.copy_(eye(width) * scale);
    model.pooler.bias.copy_(-centre * scale);
  }
  const Tensor pooled = model.pool(features).detach();
  const double penalty = 0.2 * pooled.pow(2).sum(1).mean().item() / static_cast<double>(2 * count);
  constexpr int64_t steps = 200;
  model.classifier.weight.detach().zero_();
  optim::Adam optimizer(model.classifier.parameters(), {.lr = 0.05});
  optim::CosineAnnealingLR schedule(optimizer, steps);
  for (int64_t step = 0; step < steps; ++step) {
    (nn::cross_entropy(model.classifier(pooled), labels) +
     penalty * model.classifier.weight.pow(2).sum())
        .backward();
    optimizer.step();
    optimizer.zero_grad();
    schedule.step();
  }
}

}  // namespace finetune
