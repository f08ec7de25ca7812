#include "spool/data/collate.hpp"

#include "spool/autograd/ops/join.hpp"

namespace spool::data {

Tensor detail::stack_samples(const std::vector<Tensor>& samples) {
  for (const Tensor& sample : samples) {
    require(sample.shape() == samples[0].shape(),
            "the default collate stacks samples of one shape, but got {} and {}; for sequences of "
            "unequal length "
            "give the DataLoader data::PadCollate{{}} or data::PackCollate{{}}",
            samples[0].shape(), sample.shape());
  }
  return stack(samples);
}

}  // namespace spool::data
