// Trains the model in gpt.hpp on the bytes of a file, and continues its first few.
//   ./run script examples/ports/gpt.cpp README.md [STEPS]
#include "gpt.hpp"

#include <fstream>
#include <iostream>
#include <spool/data.hpp>
using namespace spool;
using namespace spool::indexing;

int main(int argc, char** argv) try {
  std::ifstream file(argc > 1 ? argv[1] : "");
  const std::vector<unsigned char> bytes(std::istreambuf_iterator<char>(file), {});
  require(bytes.size() > 100, "usage: gpt FILE [STEPS], with a file of over 100 bytes");
  const Tensor text = tensor(bytes);

  gpt::GPT model({.vocab_size = 256});
  const int steps = argc > 2 ? std::stoi(argv[2]) : 1000;
  optim::AdamW optimizer = model.configure_optimizer(3e-3);
  optim::CosineAnnealingLR schedule(optimizer, steps, {.warmup_steps = steps / 10});
  for (int step = 1; step <= steps; ++step) {
    const Tensor starts = randint(text.size(0) - model.config.block_size, {16});
    const double loss = model.train_step(optimizer, text, starts);
    schedule.step();
    if (step % 100 == 0) std::cout << step << " loss " << loss << '\n';
  }

  model.eval();
  const auto sample = model.generate(text[{None, Slice(0, 8)}], 200, 0.8, 20).to_vector<uint8_t>();
  std::cout << data::printable(std::string(sample.begin(), sample.end())) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
