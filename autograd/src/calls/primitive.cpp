// A Primitive goes on the tape as an op that has only a derivative.
#include "calls/apply.hpp"

namespace spool {

struct Primitive::Closure {
  struct Captured {
    Derivative function;
    std::vector<Attribute> attributes;
  };
  const char* name;
  /// Shared, so that copying the op copies no tensor that the function has captured.
  std::shared_ptr<const Captured> captured;

  Gradients derivative(const Backward& b) const { return captured->function(b); }
  void settings(autograd::Settings& list) const {
    for (const auto& [key, value, word] : captured->attributes)
      word != nullptr ? list.add_word(key, word) : list.add(key, value);
  }
};

void Primitive::note(const Attribute& attribute) {
  if (recording()) attributes_.push_back(attribute);
}

Tensor Primitive::record(Tensor output, Derivative derivative) {
  finish({&output, 1}, std::move(derivative));
  return output;
}

std::vector<Tensor> Primitive::record_all(std::vector<Tensor> outputs, Derivative derivative) {
  finish(outputs, std::move(derivative));
  return outputs;
}

void Primitive::finish(std::span<Tensor> outputs, Derivative derivative) {
  if (!recording()) return recorder_.finish({}, outputs);
  require(derivative != nullptr, "{}: the derivative is empty", name_);
  Closure::Captured captured{std::move(derivative), std::move(attributes_)};
  recorder_.finish(Closure{name_, std::make_shared<Closure::Captured>(std::move(captured))},
                   outputs);
}

}  // namespace spool
