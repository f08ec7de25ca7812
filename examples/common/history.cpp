#include "common/history.hpp"

#include <spool/autograd.hpp>

namespace examples {

using namespace spool;

TensorDict History::state_dict() const {
  std::vector<double> rows;
  for (const EpochRecord& epoch : epochs)
    rows.insert(rows.end(), {epoch.loss, epoch.accuracy, epoch.macro_f1});
  return {{"epochs", tensor(rows, {std::ssize(epochs), 3})},
          {"steps", tensor(steps)},
          {"total_loss", tensor(total_loss, DType::Float64)}};
}

void History::load_state_dict(const TensorDict& state) {
  History expected;
  expected.epochs.resize(state.contains("epochs") ? state.at("epochs").numel() / 3 : 0);
  check_state_dict("history", expected.state_dict(), state);
  epochs.clear();
  for (const Tensor& row : unbind(state.at("epochs")))
    epochs.push_back({row[0].item(), row[1].item(), row[2].item()});
  steps = state.at("steps").item<int64_t>();
  total_loss = state.at("total_loss").item();
}

}  // namespace examples
