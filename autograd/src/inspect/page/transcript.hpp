#pragma once

#include "inspect/names.hpp"
#include "inspect/page/forward_log.hpp"
#include "inspect/page/sketch.hpp"
#include "spool/autograd/observer.hpp"
#include "tape/backward.hpp"

namespace spool {

/// What a chapter's tape shares with the twins inside it.
struct Chapter {
  size_t max_entries;
  /// How many more entries of twins there is room for.
  size_t twin_room = max_entries;
  Sketches sketches{};
};

/// One tape, taken forward and backward, as the JSON that assets/model.js describes.
class Transcript {
 public:
  /// Runs `pass`, whose roots `log` has computed, and chooses its targets. For a twin, `outer` is
  /// the tape that holds the fused entry, and `prefix` starts the names of the twin's own.
  Transcript(Chapter& chapter, ForwardLog& log, Pass pass, const Transcript* outer = nullptr,
             const std::string& prefix = "%");
  Json json() const;

 private:
  using Ops = std::vector<std::shared_ptr<Entry>>;

  /// What backward did at one entry.
  struct Turn {
    Json shares = Json::array();
    Json twin;
  };

  Ops list_ops();
  void number_tensors();
  void run();
  void on_turn(const BackwardStep& step);
  Json share_json(const Entry& op, size_t input, const Gradient& share);
  Json twin_json(const std::shared_ptr<Entry>& op, const std::vector<Tensor>& gradients);
  Json entry_json(size_t index, Json saved) const;
  Json tensor_json(const Edge& edge) const;
  Json saved_json() const;

  Chapter& chapter_;
  ForwardLog& log_;
  Pass pass_;
  const int depth_;
  /// How many ops of outer tapes the pass numbers before ours.
  size_t outer_ops_ = 0;
  const Ops ops_;
  const Names names_;
  size_t first_shown_ = 0;
  /// The outputs of the entries shown, and all else with a history that those read.
  std::vector<Edge> tensors_;
  std::map<EdgeKey, size_t> numbers_;
  /// The gradient so far, of each of `tensors_` that is still waiting for its turn.
  std::map<EdgeKey, Tensor> sums_;
  /// The sketch of each one's finished gradient, as the engine gave it.
  std::map<EdgeKey, Json> gradients_;
  std::vector<Turn> turns_;
};

}  // namespace spool
