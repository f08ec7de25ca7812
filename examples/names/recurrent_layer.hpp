#pragma once

#include <spool/nn/recurrent.hpp>
#include <variant>

#include "names/design.hpp"

namespace names {

/// An LSTM, a GRU or a plain RNN, chosen at run time.
class RecurrentLayer {
 public:
  struct Result {
    /// The state after every letter.
    spool::nn::PackedSequence states;
    /// `[names, directions × hidden]`: the state after the whole name.
    spool::Tensor last;
  };

  explicit RecurrentLayer(const Design& design);

  Result operator()(const spool::nn::PackedSequence& letters) const;
  spool::nn::Module& module();

 private:
  using Choice = std::variant<spool::nn::LSTM, spool::nn::GRU, spool::nn::RNN>;
  static Choice choose(const Design& design);

  Choice layer_;
};

}  // namespace names
