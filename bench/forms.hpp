#pragma once

#include <spool/nn.hpp>

#include "benchmarks.hpp"
#include "table.hpp"
#include "timing.hpp"

// Timing several ways to compute one loss, forward and backward.
namespace bench {

using spool::Tensor;

/// One way to compute a loss.
struct Form {
  std::string name;
  std::function<Tensor()> loss;
};

std::vector<int64_t> uneven(int64_t count, int64_t low, int64_t high);
std::vector<Tensor> random_sequences(int64_t width, const std::vector<int64_t>& lengths);

Timed timed(const Form& form);
void require_same_loss(const std::string& work, const std::string& form, double loss,
                       double expected);

/// Prints each form's speed as a multiple of the yardstick's, if there is one. Each must give
/// `loss`, if that is set.
void compare_forms(const Options& options, const std::string& work, const std::vector<Form>& forms,
                   const std::string& yardstick_name, const Timed& yardstick,
                   std::optional<double> loss);

/// The parts of `own_code` on code that is written for one sample.
void whole_models(const Options& options);
void op_probes(const Options& options);

}  // namespace bench
