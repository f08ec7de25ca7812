// The twin of `small_ops` in latency.cpp. libtorch.py compiles it, if there is a libtorch.
#if __has_include(<torch/types.h>)
#include <torch/types.h>

extern "C" void small_ops() {
  const torch::Tensor w = torch::randn({8}).requires_grad_();
  const torch::Tensor b = torch::randn({8}).requires_grad_();
  torch::Tensor x = torch::randn({8});
  for (int round = 0; round < 1000; ++round) x = torch::tanh(x * w + b);
  x.sum().backward();
}
#endif
