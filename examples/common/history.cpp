#include "common/history.hpp"

#include <spool/autograd.hpp>

namespace examples {

using namespace spool;

TensorDict History::state_dict() const {
  std::vector<double> rows;
  std::vector<double> perplexities;
  for (const EpochRecord& epoch : epochs) {
    rows.insert(rows.end(), {epoch.loss, epoch.accuracy, epoch.macro_f1});
    if (epoch.perplexity) perplexities.push_back(*epoch.perplexity);
  }
  TensorDict state{{"epochs", tensor(rows, {std::ssize(epochs), 3})},
                   {"steps", tensor(steps)},
                   {"total_loss", tensor(total_loss, DType::Float64)}};
  if (!perplexities.empty()) state["perplexities"] = tensor(perplexities);
  return state;
}

void History::load_state_dict(const TensorDict& state) {
  EpochRecord blank{};
  if (state.contains("perplexities")) blank.perplexity = 0;
  History expected;
  expected.epochs.resize(state.contains("epochs") ? state.at("epochs").numel() / 3 : 0, blank);
  check_state_dict("history", expected.state_dict(), state);
  epochs.clear();
  for (const Tensor& row : unbind(state.at("epochs"))) {
    EpochRecord epoch{row[0].item(), row[1].item(), row[2].item()};
    if (blank.perplexity) epoch.perplexity = state.at("perplexities")[std::ssize(epochs)].item();
    epochs.push_back(epoch);
  }
  steps = state.at("steps").item<int64_t>();
  total_loss = state.at("total_loss").item();
}

}  // namespace examples
