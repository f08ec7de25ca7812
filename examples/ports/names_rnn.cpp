// The model of PyTorch's tutorial on classifying names: an RNN cell written out, fed one-hot
// letters, one name at a time.
//   ./run script examples/ports/names_rnn.cpp examples/names/sample [STEPS]
#include <fstream>
#include <iostream>
#include <spool/data.hpp>
using namespace spool;

namespace {

constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ .,;'";
constexpr int64_t n_letters = letters.size() + 1;  // the last stands for any other byte
constexpr int64_t n_hidden = 128;

Tensor line_to_tensor(const std::string& line) {
  Tensor encoded = zeros({std::ssize(line), 1, n_letters});
  for (size_t i = 0; i < line.size(); ++i) encoded[i][0][letters.find(line[i])] = 1;
  return encoded;
}

struct RNN : nn::Module {
  nn::Linear i2h{n_letters, n_hidden}, h2h{n_hidden, n_hidden}, h2o;

  explicit RNN(int64_t n_categories) : h2o(n_hidden, n_categories) {}
  void visit(nn::Visitor& v) override {
    v("i2h", i2h);
    v("h2h", h2h);
    v("h2o", h2o);
  }

  Tensor operator()(const Tensor& line) const {
    Tensor hidden = zeros({1, n_hidden});
    for (const Tensor letter : line) hidden = tanh(i2h(letter) + h2h(hidden));
    return h2o(hidden).log_softmax(1);
  }
};

}  // namespace

int main(int argc, char** argv) try {
  require(argc > 1, "usage: names_rnn FOLDER [STEPS]");
  std::map<std::string, std::vector<std::string>> category_lines;
  for (const auto& file : std::filesystem::directory_iterator(argv[1])) {
    std::ifstream in(file.path());
    for (std::string line; std::getline(in >> std::ws, line);)
      category_lines[file.path().stem()].push_back(line);
  }
  const std::vector categories(category_lines.begin(), category_lines.end());

  RNN rnn(std::ssize(categories));
  const int steps = argc > 2 ? std::stoi(argv[2]) : 50'000;
  double total = 0;
  for (int step = 1; step <= steps; ++step) {
    const Tensor category = randint(std::ssize(categories), {1});
    const std::vector<std::string>& lines = categories[category.item<size_t>()].second;
    const std::string& line = lines[current_generator().below(std::ssize(lines))];

    rnn.zero_grad();
    const Tensor loss = nn::nll_loss(rnn(line_to_tensor(line)), category);
    loss.backward();
    const NoGrad guard;
    for (Tensor p : rnn.parameters()) p -= 0.005 * p.grad();
    total += loss.item();
    if (step % 5000 == 0) std::cout << step << " loss " << std::exchange(total, 0) / 5000 << '\n';
  }

  const NoGrad guard;
  for (const std::string name : {"Dostoevsky", "Jackson", "Satoshi"}) {
    const auto [log_probs, best] = rnn(line_to_tensor(name)).topk(1);
    std::cout << name << ": " << categories[best[{0, 0}].item<size_t>()].first << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
