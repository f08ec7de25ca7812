#include "spool/data/loader.hpp"

namespace spool::data::detail {

std::vector<std::vector<int64_t>> plan_epoch(const DataLoaderOptions& options, int64_t samples,
                                             Generator generator) {
  const GeneratorScope scope(generator);
  std::vector<std::vector<int64_t>> batches;
  for (const int64_t index :
       (options.shuffle ? randperm(samples) : arange(samples)).values<int64_t>()) {
    if (batches.empty() || std::ssize(batches.back()) == options.batch_size) batches.emplace_back();
    batches.back().push_back(index);
  }
  if (options.drop_last && samples % options.batch_size != 0) batches.pop_back();
  return batches;
}

}  // namespace spool::data::detail
