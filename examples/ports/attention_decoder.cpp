// A GRU encoder and a decoder with additive attention, which fills `outputs[t]` step by step. It
// learns to reverse lists of digits.
//   ./run script examples/ports/attention_decoder.cpp [STEPS]
#include <iostream>
#include <spool/nn.hpp>
using namespace spool;
using namespace spool::indexing;

namespace {

constexpr int64_t start_token = 10, vocab_size = 11, width = 32;

struct Seq2Seq : nn::Module {
  nn::Embedding embed{vocab_size, width};
  nn::GRU encoder{width, width, {.batch_first = true}};
  nn::Sequential<> energy{nn::Linear(2 * width, width), nn::Tanh()};
  nn::Parameter score{rand({width})};
  nn::GRUCell decoder{2 * width, width};
  nn::Linear out{2 * width, vocab_size};

  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("encoder", encoder);
    v("energy", energy);
    v("score", score);
    v("decoder", decoder);
    v("out", out);
  }

  Tensor attend(const Tensor& hidden, const Tensor& memory) const {
    const Tensor repeated = hidden.unsqueeze(1).repeat(1, memory.size(1), 1);
    const Tensor weights = energy(cat({repeated, memory}, 2)).matmul(score).softmax(1);
    return bmm(weights[{Slice(), None}], memory).squeeze(1);
  }

  /// `[batch, steps]` tokens to `[steps, batch, vocab_size]` logits.
  Tensor operator()(const Tensor& source, const Tensor& target, double teacher_forcing) const {
    const auto [batch, steps] = target.shape<2>();
    const auto [memory, state] = encoder(embed(source));
    Tensor hidden = state[-1], input = full({batch}, start_token);
    Tensor outputs = zeros({steps, batch, vocab_size});
    for (int64_t t = 0; t < steps; ++t) {
      const Tensor context = attend(hidden, memory);
      hidden = decoder(cat({embed(input), context}, 1), hidden);
      const Tensor logits = out(cat({hidden, context}, 1));
      outputs[t] = logits;
      input = rand({}) < teacher_forcing ? target[{Slice(), t}] : logits.argmax(1);
    }
    return outputs;
  }
};

}  // namespace

int main(int argc, char** argv) try {
  Seq2Seq model;
  const int steps = argc > 1 ? std::stoi(argv[1]) : 600;
  optim::Adam optimizer(model.parameters());
  optim::OneCycleLR schedule(optimizer, 0.02, steps);
  for (int step = 1; step <= steps; ++step) {
    const Tensor source = randint(10, {32, 3 + step % 4}), target = source.flip(1);
    const Tensor outputs = model(source, target, 0.5);
    const Tensor loss = nn::cross_entropy(outputs.view(-1, vocab_size), target.t().reshape(-1));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    schedule.step();
    if (step % 100 == 0) std::cout << step << " loss " << loss.item() << '\n';
  }

  const NoGrad guard;
  const Tensor source = tensor({{3, 1, 4, 1, 5}});
  std::cout << source << " reversed is " << model(source, source, 0).argmax(2).t() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
