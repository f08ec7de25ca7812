#pragma once

#include <functional>
#include <vector>

#include "kernels/rows.hpp"
#include "kernels/sequence/recurrent.hpp"

// How the recurrent kernels walk a packed batch, and share it between threads.
namespace spool::kernels {

/// One time step of some neighbouring sequences.
struct Step {
  /// The token of the first sequence.
  int64_t token;
  /// How many of the sequences have a token at this step.
  int64_t rows;
  /// How many of those had one at the step before. The others start from the initial state.
  int64_t carried;
  /// The token of the first sequence at the step before.
  int64_t previous_token;
};

/// One direction of a layer, and where its share of each array lies.
template <class T>
struct Direction {
  const RecurrentLayer& layer;
  int64_t index;

  const LayerWeights<Weight>& weights() const { return layer.weights[index]; }
  int64_t gate_width() const { return gate_count(layer.cell) * layer.hidden; }

  /// In `[tokens, directions × width]`.
  template <class Pointer>
  auto side_by_side(Pointer array, int64_t width) const {
    return rows_at(array, index * width, layer.directions * width);
  }
  /// In `[directions, batch, width]`.
  template <class Pointer>
  auto per_sequence(Pointer array, int64_t width) const {
    return rows_at(array, index * layer.batch * width, width);
  }
  /// In `[directions, tokens, width]`.
  template <class Pointer>
  auto per_token(Pointer array, int64_t width) const {
    return rows_at(array, index * layer.tokens * width, width);
  }

 private:
  static Rows<const T> rows_at(In array, int64_t offset, int64_t stride) {
    return {array.given() ? static_cast<const T*>(array) + offset : nullptr, stride};
  }
  static Rows<T> rows_at(Out array, int64_t offset, int64_t stride) {
    return {array.given() ? static_cast<T*>(array) + offset : nullptr, stride};
  }
};

/// Runs `body(direction)` for each. Directions get a thread each if that uses all the threads.
void for_each_direction(const RecurrentLayer& layer, const std::function<void(int64_t)>& body);

/// Runs `body(first sequence, steps)` on groups of sequences with about equal numbers of tokens.
/// Sequences are independent, so the groups' threads never wait for each other.
void for_each_group(const RecurrentLayer& layer, int64_t direction,
                    const std::function<void(int64_t, const std::vector<Step>&)>& body);

}  // namespace spool::kernels
