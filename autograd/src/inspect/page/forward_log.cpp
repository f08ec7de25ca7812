#include "inspect/page/forward_log.hpp"

#include <algorithm>

#include "spool/autograd/grad_mode.hpp"
#include "spool/autograd/observer.hpp"

namespace spool {

class ForwardLog::Watcher : public Observer {
 public:
  explicit Watcher(ForwardLog& log) : log_(log) {}

 protected:
  void on_forward(const ForwardStep& step) override {
    const auto is_recorded = [](const Tensor& x) { return x.defined() && x.requires_grad(); };
    const auto recorded = std::ranges::find_if(step.outputs, is_recorded);
    if (recorded == step.outputs.end()) return;
    const uint64_t position = edge_of(*recorded).entry->position;
    for (size_t i = 0; i < step.outputs.size(); ++i)
      log_.values_[{position, i}] = sketch_of(step.outputs[i]);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (is_recorded(step.inputs[i])) {
        log_.note(step.inputs[i]);
      } else {
        log_.constants_[{position, i}] = sketch_of(step.inputs[i]);
      }
    }
  }

  std::unique_ptr<Observer> observe_derivative() override {
    return std::make_unique<Watcher>(log_);
  }

 private:
  ForwardLog& log_;
};

ForwardLog::ForwardLog(const std::function<TensorList()>& compute) {
  const EnableGrad recording;
  Watcher watcher(*this);
  results_ = compute();
}

void ForwardLog::note(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.requires_grad()) return;
  const EdgeKey key = key_of(edge_of(tensor));
  if (!values_.contains(key)) values_[key] = sketch_of(tensor);
}

Json ForwardLog::find(const std::map<EdgeKey, Json>& sketches, const EdgeKey& key) {
  const auto found = sketches.find(key);
  return found == sketches.end() ? Json() : found->second;
}

}  // namespace spool
