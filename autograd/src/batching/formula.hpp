#pragma once

#include <bitset>

#include "ops/support.hpp"

namespace spool::batching {

/// Elementwise ops that run in one pass over rows, with their results kept in the cache.
///
/// Its arrays are numbered: first each step's result, and then each input.
struct Formula {
  static constexpr size_t most_steps = 64;
  using Arrays = std::bitset<3 * most_steps>;

  /// Some neighbouring columns of an array, as many as the step's result has.
  struct Operand {
    int32_t array = -1;
    int32_t column = 0;
    bool operator==(const Operand&) const = default;
  };
  struct Step {
    explicit Step(const Mapping& function) : mapping(function) {}
    Mapping mapping;
    std::array<Operand, 2> operands;
    /// Whether its result is one of the op's.
    bool is_result = false;
    bool operator==(const Step&) const = default;
  };

  std::vector<Step> steps;
  /// How many columns each array has. An input with only one is broadcast to that many.
  std::vector<int64_t> widths;
  /// The arrays that need a gradient.
  Arrays flows;
  bool operator==(const Formula&) const = default;
};

/// The op that computes a formula. If its shares read any steps that are not results, it has one
/// more result, with those side by side.
struct Fused {
  explicit Fused(Formula formula);

  /// What follows from the formula.
  struct Analysis : Formula {
    /// The arrays that shares read, which are saved.
    Arrays is_read{};
    /// Those that other steps read, and those of which each column is read exactly once.
    Arrays has_readers{};
    Arrays is_tiled{};
    /// For each step that lies in the extra result, its first column there; and that result's
    /// width.
    std::vector<int64_t> columns{};
    int64_t extra_width = 0;
  };

  static constexpr auto name = "fused";
  std::shared_ptr<const Analysis> body;
  bool operator==(const Fused& other) const { return body == other.body || *body == *other.body; }

  std::vector<Layout> shape(Inputs x) const;
  std::vector<Tensor> compute(Forward& f) const;
  Gradients derivative(const Backward& b) const;
  std::optional<Joining> batching(Inputs /*x*/) const {
    return Joining{.way = Joining::Way::Broadcast};
  }
  void settings(autograd::Settings& list) const;
};

}  // namespace spool::batching
