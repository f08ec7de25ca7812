#include "inspect/page/transcript.hpp"

#include <algorithm>
#include <set>

#include "higher_order/twin.hpp"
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
  if (share.extent == Gradient::Extent::Region) return "only the part that was read";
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
  for (const Stretch stretch(pass_.roots); const auto& [entry, entered] : stretch.stops) {
    if (entry->is_leaf) continue;
    require(entered,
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
    results = run_backward(pass_);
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

std::string Transcript::share_json(const Entry& op, size_t input, const Gradient& share) {
  check_gradient(op, input, share);
  const Input& to = op.inputs[input];
  Tensor whole;
  accumulate(whole, share, to.shape);
  Tensor& sum = sums_[key_of(to.edge)];
  const std::string before = chapter_.sketches.add(sum);
  accumulate(sum, whole, to.shape);
  const std::string placing = placing_of(share, to.shape);
  const std::string hook = hook_note(to.edge);
  const std::string added = chapter_.sketches.add(whole);
  const auto place = std::count_if(op.inputs.begin(), op.inputs.begin() + input,
                                   [](const Input& earlier) { return earlier.defined; });
  return fmt::format(R"({{"input":{},"to":{},"before":{},"share":{},"after":{},"placing":{}}})",
                     place, numbers_.at(key_of(to.edge)), before, added, chapter_.sketches.add(sum),
                     json_text(placing + (placing.empty() || hook.empty() ? "" : "; ") + hook));
}

std::string Transcript::twin_json(const std::shared_ptr<Entry>& op,
                                  const std::vector<Tensor>& gradients) {
  std::string twin = "null";
  visit_twin(op, gradients, [&](const std::function<std::vector<Tensor>()>& run_twin) {
    twin = R"("left out")";
    if (chapter_.twin_room == 0 || depth_ == deepest_twin) return;
    Pass pass{.floor = next_position()};
    ForwardLog log(run_twin);
    for (size_t i = 0; i < std::min(gradients.size(), log.results().size()); ++i) {
      if (gradients[i].defined() && log.results()[i].requires_grad())
        pass.add_root(op->name, log.results()[i], gradients[i]);
    }
    const Transcript inside(chapter_, log, std::move(pass), this, names_.of(*op) + "/");
    twin = inside.turns_.empty() ? "null" : inside.json();
  });
  return twin;
}

std::vector<std::string> Transcript::saved_json() const {
  std::vector<std::string> lists;
  std::set<const Storage*> held;
  for (const std::shared_ptr<Entry>& op : std::span(ops_).subspan(first_shown_)) {
    std::vector<std::string> items;
    for (const Saved& saved : op->saved) {
      if (!saved.tensor.defined()) continue;
      const Edge edge =
          saved.output < 0 ? edge_of(saved.tensor) : Edge{op, static_cast<size_t>(saved.output)};
      const Storage& storage = *impl(saved.tensor).storage;
      items.push_back(fmt::format(R"({{"name":{},"value":{},"holds":{}}})",
                                  json_text(edge.entry       ? names_.of(edge)
                                            : storage.opaque ? "working memory"
                                                             : ""),
                                  chapter_.sketches.add(storage.opaque ? Tensor{} : saved.tensor),
                                  held.insert(&storage).second ? storage.bytes() : 0));
    }
    lists.push_back(json_list(items));
  }
  return lists;
}

std::string Transcript::entry_json(size_t index, const std::string& saved) const {
  const std::shared_ptr<Entry>& op = ops_[first_shown_ + index];
  std::vector<std::string> inputs, outputs, batch_sizes;
  for (size_t i = 0; i < op->inputs.size(); ++i) {
    const Input& input = op->inputs[i];
    if (input.edge.entry) {
      inputs.push_back(fmt::format(R"({{"tensor":{}}})", numbers_.at(key_of(input.edge))));
    } else if (input.defined) {
      inputs.push_back(
          fmt::format(R"({{"constant":{}}})", chapter_.sketches.add(log_.constant(*op, i))));
    }
  }
  for (size_t i = 0; i < op->outputs.size(); ++i) {
    if (op->outputs[i].defined) outputs.push_back(std::to_string(numbers_.at({op->position, i})));
  }
  for (const Attribute& attribute : op->attributes) {
    if (attribute.name != nullptr && std::string_view(attribute.name) == "batch_sizes")
      batch_sizes.push_back(std::to_string(attribute.value.to<int64_t>()));
  }
  return fmt::format(
      R"({{"name":{},"op":{},"arguments":{},"brief":{},"inputs":{},"outputs":{},"saved":{},)"
      R"("savedBytes":{},"batchSizes":{},"shares":{},"twin":{}}})",
      json_text(names_.of(*op)), json_text(op->name), json_text(names_.arguments(*op)),
      json_text(names_.arguments(*op, false)), json_list(inputs), json_list(outputs), saved,
      TapeEntry(op).saved_bytes(), json_list(batch_sizes), json_list(turns_[index].shares),
      turns_[index].twin);
}

std::string Transcript::tensor_json(const Edge& edge) const {
  const auto gradient = gradients_.find(key_of(edge));
  return fmt::format(R"({{"name":{},"shape":{},"leaf":{},"value":{},"gradient":{}}})",
                     json_text(names_.of(edge)), edge.entry->outputs[edge.output].shape,
                     edge.entry->is_leaf, chapter_.sketches.add(log_.value(key_of(edge))),
                     gradient == gradients_.end() ? "null" : gradient->second);
}

std::string Transcript::json() const {
  std::vector<std::string> tensors(tensors_.size()), seeds;
  std::ranges::transform(tensors_, tensors.begin(), [&](const Edge& e) { return tensor_json(e); });
  std::vector<std::string> entries = saved_json();
  for (size_t i = 0; i < entries.size(); ++i) entries[i] = entry_json(i, entries[i]);
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    const auto root = numbers_.find(key_of(pass_.roots[i]));
    if (root == numbers_.end()) continue;
    seeds.push_back(fmt::format(R"({{"to":{},"after":{}}})", root->second,
                                chapter_.sketches.add(pass_.seeds[i])));
  }
  return fmt::format(R"({{"leftOut":{},"tensors":{},"entries":{},"seeds":{}}})", first_shown_,
                     json_list(tensors), json_list(entries), json_list(seeds));
}

}  // namespace spool
