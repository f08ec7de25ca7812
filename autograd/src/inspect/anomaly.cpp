#include <algorithm>

#include "ops/support.hpp"

namespace spool {
namespace {

/// What is wrong with a tensor, or null.
const char* anomaly_in(const Tensor& x) {
  if (!x.defined() || !is_floating(x.dtype()) || all(isfinite(x))) return nullptr;
  return any(isnan(x)) ? "NaN" : "an infinity";
}

bool holds_mask(const Tensor& x) { return x.defined() && any(x == -infinity); }

}  // namespace

void DetectAnomaly::on_forward(const ForwardStep& step) {
  for (const Tensor& output : step.outputs) {
    const auto is_viewed = [&](const Tensor& input) {
      return input.defined() && impl(input).storage == impl(output).storage;
    };
    const char* anomaly = anomaly_in(output);
    if (anomaly == nullptr || std::any_of(step.inputs.begin(), step.inputs.end(), is_viewed))
      continue;
    if (!any(isnan(output) | (output == infinity)) &&
        std::any_of(step.inputs.begin(), step.inputs.end(), holds_mask))
      continue;
    const Tape tape = output.tape();
    const auto tainted = std::find_if(step.inputs.begin(), step.inputs.end(), anomaly_in);
    fail("anomaly: {} ({}) gave {} in its {} output; {}", step.name,
         tape.empty() ? "not on a tape"
                      : fmt::format("entry %{} of its output's tape", tape.size() - 1),
         anomaly, output.shape(),
         tainted == step.inputs.end()
             ? "its inputs were finite"
             : fmt::format("input {} already held {}", tainted - step.inputs.begin(),
                           anomaly_in(*tainted)));
  }
}

void DetectAnomaly::on_backward(const BackwardStep& step) {
  for (const Tensor& gradient : step.incoming) {
    if (const char* anomaly = anomaly_in(gradient)) {
      fail("anomaly: the gradient that reached {} (entry %{} of the tape) holds {}", step.name,
           step.index, anomaly);
    }
  }
  for (size_t i = 0; i < step.shares.size(); ++i) {
    if (const char* anomaly = anomaly_in(step.shares[i].values)) {
      fail("anomaly: the derivative of {} (entry %{} of the tape) gave {} for input {}", step.name,
           step.index, anomaly, i);
    }
  }
}

}  // namespace spool
