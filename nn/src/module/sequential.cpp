#include "spool/nn/sequential.hpp"

namespace spool::nn {

AnyInput Sequential<>::run(const AnyInput& input) const {
  AnyInput value = input;
  for (const std::unique_ptr<Link>& link : links_) value = link->run(value);
  require(value.index() == input.index(),
          "Sequential<>: it gives the kind of input that it was given, but a stage changed the "
          "kind, as pooling does. Make that stage and those after it members of their own");
  return value;
}

void Sequential<>::visit(Visitor& v) {
  size_t index = 0;
  for (const std::unique_ptr<Link>& link : links_) link->visit(v, index);
}

}  // namespace spool::nn
