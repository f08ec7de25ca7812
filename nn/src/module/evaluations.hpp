#pragma once

#include "spool/nn/module.hpp"

// C++ cannot list a class's members, so one that `visit` leaves out is told by its age: modules are
// numbered as they are made, and members are made right after their parent.
namespace spool::nn {

/// The numbers of a module under `eval()`, and of the newest child that it names.
struct detail::Evaluation {
  uint64_t parent;
  uint64_t newest_child;
};

/// The evaluation lasts as long as the result is kept.
std::shared_ptr<const detail::Evaluation> begin_evaluation(detail::Evaluation evaluation);

/// Whether this module was made along with one that is now under `eval()`. Under NoGrad, where
/// nothing trains, it is enough that it was made later.
bool seems_evaluated(uint64_t number);

}  // namespace spool::nn
