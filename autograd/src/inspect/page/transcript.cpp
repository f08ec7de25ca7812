#include "inspect/page/transcript.hpp"

#include <algorithm>
#include <set>

#include "higher_order/gradients.hpp"
#include "higher_order/twin.hpp"
#include "inspect/attributes.hpp"
#include "leaves/attachments.hpp"
#include "spool/autograd/tape.hpp"

namespace spool {
namespace {

/// A twin may call the very op that it stands for.
constexpr int deepest_twin = 3;

std::vector<const Entry*> addresses_of(const std::vector<std::shared_ptr<Entry>>& ops) {
  std::vector<const Entry*> addresses(ops.size());
  std::ranges::transform(ops, addresses.begin(), [](const auto& op) { return op.get(); });
  return addresses;
}

/// How a share differs from the derivative's own result, in words.
std::string placing_of(const Gradient& share, const Dims& shape) {
  if (share.extent == Gradient::Extent::Region || share.extent == Gradient::Extent::Elements)
    return "only the part that was read";
  if (share.extent == Gradient::Extent::Rows) return "only the rows that were read";
  if (share.values.shape() == shape) return "";
  return fmt::format("summed from {}, to undo broadcasting", share.values.shape());
}

std::string hook_note(const Edge& edge) {
  Attachments* attachments = edge.entry->outputs[edge.output].attachments.get();
  if (attachments == nullptr) return "";
  const std::scoped_lock lock(attachments->mutex);
  return attachments->hooks.empty() ? "" : "a hook may then replace the sum";
}

}  // namespace

Transcript::Transcript(Chapter& chapter, ForwardLog& log, Pass pass, const Transcript* outer,
                       const std::string& prefix)
    : chapter_(chapter),
      log_(log),
      pass_(std::move(pass)),
      depth_(outer == nullptr ? 0 : outer->depth_ + 1),
      ops_(list_ops()),
      names_(addresses_of(ops_), prefix, outer == nullptr ? nullptr : &outer->names_) {
  turns_.resize(std::min(ops_.size(), outer == nullptr ? chapter.max_entries : chapter.twin_room));
  if (outer != nullptr) chapter.twin_room -= turns_.size();
  first_shown_ = ops_.size() - turns_.size();
  number_tensors();
  run();
}

Transcript::Ops Transcript::list_ops() {
  Ops ops;
  for (const Visit& visit : history(pass_.roots)) {
    const std::shared_ptr<Entry>& entry = visit.entry();
    if (entry->is_leaf) continue;
    require(visit.is_open(),
            "TapePage::add: backward has freed the entry of {}. Compute the result inside the "
            "function, and detach() what it takes from an earlier pass",
            entry->name);
    if (entry->position < pass_.floor) {
      ++outer_ops_;
    } else {
      ops.push_back(entry);
    }
  }
  return ops;
}

void Transcript::number_tensors() {
  const auto is_new = [&](const Edge& edge) {
    if (!edge.entry || !numbers_.emplace(key_of(edge), tensors_.size()).second) return false;
    tensors_.push_back(edge);
    return true;
  };
  for (const std::shared_ptr<Entry>& op : std::span(ops_).subspan(first_shown_)) {
    for (const Input& input : op->inputs) {
      if (is_new(input.edge)) pass_.targets.push_back(input.edge);
    }
    for (size_t i = 0; i < op->outputs.size(); ++i) {
      if (op->outputs[i].defined) is_new({op, i});
    }
    // For entries that were recorded before the log began.
    for (const Saved& saved : op->saved) log_.note(saved.tensor);
  }
  for (const Tensor& result : log_.results()) log_.note(result);
}

void Transcript::run() {
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    const Edge& root = pass_.roots[i];
    accumulate(sums_[key_of(root)], pass_.seeds[i], root.entry->outputs[root.output].shape);
  }
  if (pass_.targets.empty()) return;  // a pass without them would write to grad()
  pass_.retain_graph = true;
  std::vector<Tensor> results;
  {
    const BackwardObserver observer([&](const BackwardStep& step) { on_turn(step); });
    results = gradients_at_targets(pass_);
  }
  for (size_t i = 0; i < results.size(); ++i)
    gradients_[key_of(pass_.targets[i])] = chapter_.sketches.add(results[i]);
}

void Transcript::on_turn(const BackwardStep& step) {
  const size_t index = step.index - outer_ops_;
  if (index < first_shown_ || index >= ops_.size()) return;
  const std::shared_ptr<Entry>& op = ops_[index];
  if (step.name != op->name || step.shares.size() != op->inputs.size()) return;
  Turn& turn = turns_[index - first_shown_];
  for (size_t i = 0; i < step.incoming.size(); ++i) {
    gradients_[{op->position, i}] = chapter_.sketches.add(step.incoming[i]);
    sums_.erase({op->position, i});
  }
  turn.shares.clear();
  for (size_t i = 0; i < step.shares.size(); ++i) {
    if (step.shares[i].values.defined()) turn.shares.push_back(share_json(*op, i, step.shares[i]));
  }
  turn.twin = twin_json(op, step.incoming);
}

Json Transcript::share_json(const Entry& op, size_t input, const Gradient& share) {
  check_share(op.name, input, op.inputs[input].shape, op.inputs[input].dtype, share);
  const Input& to = op.inputs[input];
  const Tensor whole = whole_of(share, to.shape);
  Tensor& sum = sums_[key_of(to.edge)];
  const Json before = chapter_.sketches.add(sum);
  accumulate(sum, whole, to.shape);
  const std::string placing = placing_of(share, to.shape);
  const std::string hook = hook_note(to.edge);
  const Json added = chapter_.sketches.add(whole);
  const auto place = std::count_if(op.inputs.begin(), op.inputs.begin() + input,
                                   [](const Input& earlier) { return earlier.defined; });
  return {{"input", place},
          {"formula", op.op->formula(input)},
          {"to", numbers_.at(key_of(to.edge))},
          {"before", before},
          {"share", added},
          {"after", chapter_.sketches.add(sum)},
          {"placing", placing + (placing.empty() || hook.empty() ? "" : "; ") + hook}};
}

Json Transcript::twin_json(const std::shared_ptr<Entry>& op, const std::vector<Tensor>& gradients) {
  Json twin;
  visit_twin(op, gradients, [&](const std::function<std::vector<Tensor>()>& run_twin) {
    twin = "left out";
    if (chapter_.twin_room == 0 || depth_ == deepest_twin) return;
    Pass pass{.floor = next_position()};
    ForwardLog log(run_twin);
    for (size_t i = 0; i < std::min(gradients.size(), log.results().size()); ++i) {
      if (gradients[i].defined() && log.results()[i].requires_grad())
        pass.add_root(op->name, log.results()[i], gradients[i]);
    }
    const Transcript inside(chapter_, log, std::move(pass), this, names_.of(*op) + "/");
    twin = inside.turns_.empty() ? Json() : inside.json();
  });
  return twin;
}

Json Transcript::saved_json() const {
  Json lists = Json::array();
  std::set<const Storage*> held;
  for (const std::shared_ptr<Entry>& op : std::span(ops_).subspan(first_shown_)) {
    Json items = Json::array();
    for (const Saved& saved : op->saved) {
      if (!saved.tensor.defined()) continue;
      const Edge edge =
          saved.output < 0 ? edge_of(saved.tensor) : Edge{op, static_cast<size_t>(saved.output)};
      const Storage& storage = *impl(saved.tensor).storage;
      const std::string name = edge.entry ? names_.of(edge) : "";
      items.push_back({{"name", name},
                       {"value", chapter_.sketches.add(saved.tensor)},
                       {"holds", held.insert(&storage).second ? storage.bytes() : 0}});
    }
    lists.push_back(std::move(items));
  }
  return lists;
}

Json Transcript::entry_json(size_t index, Json saved) const {
  const std::shared_ptr<Entry>& op = ops_[first_shown_ + index];
  Json inputs = Json::array(), outputs = Json::array(), batch_sizes = Json::array();
  for (size_t i = 0; i < op->inputs.size(); ++i) {
    const Input& input = op->inputs[i];
    if (input.edge.entry) {
      inputs.push_back({{"tensor", numbers_.at(key_of(input.edge))}});
    } else if (input.defined) {
      inputs.push_back({{"constant", chapter_.sketches.add(log_.constant(*op, i))}});
    }
  }
  for (size_t i = 0; i < op->outputs.size(); ++i) {
    if (op->outputs[i].defined) outputs.push_back(numbers_.at({op->position, i}));
  }
  for (const Attribute& attribute : settings_of(*op)) {
    if (attribute.name == "batch_sizes") batch_sizes.push_back(attribute.value.to<int64_t>());
  }
  return {{"name", names_.of(*op)},
          {"op", op->name},
          {"arguments", names_.arguments(*op)},
          {"brief", names_.arguments(*op, false)},
          {"inputs", std::move(inputs)},
          {"outputs", std::move(outputs)},
          {"saved", std::move(saved)},
          {"savedBytes", TapeEntry(op).saved_bytes()},
          {"batchSizes", std::move(batch_sizes)},
          {"shares", turns_[index].shares},
          {"twin", turns_[index].twin}};
}

Json Transcript::tensor_json(const Edge& edge) const {
  const auto gradient = gradients_.find(key_of(edge));
  return {{"name", names_.of(edge)},
          {"shape", std::vector<int64_t>(edge.entry->outputs[edge.output].shape)},
          {"leaf", edge.entry->is_leaf},
          {"value", chapter_.sketches.add(log_.value(key_of(edge)))},
          {"gradient", gradient == gradients_.end() ? Json() : gradient->second}};
}

Json Transcript::json() const {
  Json tensors = Json::array(), seeds = Json::array();
  for (const Edge& edge : tensors_) tensors.push_back(tensor_json(edge));
  Json entries = saved_json();
  for (size_t i = 0; i < entries.size(); ++i) entries[i] = entry_json(i, std::move(entries[i]));
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    const auto root = numbers_.find(key_of(pass_.roots[i]));
    if (root == numbers_.end()) continue;
    seeds.push_back({{"to", root->second}, {"after", chapter_.sketches.add(pass_.seeds[i])}});
  }
  return {{"leftOut", first_shown_},
          {"tensors", std::move(tensors)},
          {"entries", std::move(entries)},
          {"seeds", std::move(seeds)}};
}

}  // namespace spool
