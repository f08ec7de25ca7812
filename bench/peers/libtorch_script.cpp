// The twin of the README's script, for compile.sh. It leaves out the loader, to libtorch's gain.
#if __has_include(<torch/torch.h>)
#include <torch/torch.h>

namespace nn = torch::nn;
namespace rnn = nn::utils::rnn;

struct Classifier : nn::Module {
  nn::Embedding embed = register_module("embed", nn::Embedding(90, 64));
  nn::LSTM lstm = register_module("lstm", nn::LSTM(nn::LSTMOptions(64, 128).bidirectional(true)));
  nn::Linear head = register_module("head", nn::Linear(256, 2));

  torch::Tensor operator()(const torch::Tensor& names, const torch::Tensor& lengths) {
    const auto packed = rnn::pack_padded_sequence(embed(names), lengths, false, false);
    const auto [h, c] = std::get<1>(lstm->forward_with_packed_input(packed));
    return head(torch::cat({h[0], h[1]}, 1));
  }
};

int main() {
  const torch::Tensor names = rnn::pad_sequence({torch::tensor({7, 1, 4}), torch::tensor({2, 9})});
  Classifier model;
  torch::optim::AdamW optimizer(model.parameters(), 3e-3);
  optimizer.zero_grad();
  nn::functional::cross_entropy(model(names, torch::tensor({3, 2})), torch::tensor({0, 1}))
      .backward();
  optimizer.step();
  torch::save(model.parameters(), "names.pt");
}
#endif
