// Pretrained models come with spool::data, and their layers with spool::nn.
#ifdef ONLY_NN
#include <spool/nn.hpp>
#else
#include <spool/data.hpp>
#endif

int main([[maybe_unused]] int count, [[maybe_unused]] char** arguments) {
#ifdef ONLY_NN
  const spool::nn::BertModel model({.vocab_size = 9, .hidden_size = 12, .num_hidden_layers = 1});
#else
  const spool::data::Pretrained folder(arguments[1]);
  spool::nn::BertModel model(folder.config);
  folder.load(model);
#endif
  fmt::print("{} layers\n", model.config.num_hidden_layers);
}
