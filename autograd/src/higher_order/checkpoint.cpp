#include "spool/autograd/checkpoint.hpp"

#include <algorithm>

#include "guards/writes.hpp"
#include "spool/autograd/creation.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "spool/autograd/observer.hpp"
#include "spool/autograd/random.hpp"
#include "tape/entry.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

/// Notes the storages that a run of `f` reads.
class ReadLog : public Observer {
 public:
  struct Read {
    std::weak_ptr<Storage> storage;
    uint64_t version;
    Dims shape;
  };

  void note(const Tensor& tensor) {
    if (!tensor.defined()) return;
    const TensorImpl& t = impl(tensor);
    reads.push_back({t.storage, t.storage->version, t.shape});
  }
  std::vector<Read> reads;

 protected:
  void on_forward(const ForwardStep& step) override {
    for (const Tensor& input : step.inputs) note(input);
  }
};

/// A stand-in for each edge out of the tape from `start` on. They have a shape and a history, but
/// no elements to speak of.
std::vector<Tensor> border_of(const std::vector<Tensor>& outputs, uint64_t start, ReadLog& log) {
  std::vector<Tensor> stand_ins;
  const auto cross = [&](const Edge& edge) {
    if (!edge.entry || (!edge.entry->is_leaf && edge.entry->position >= start)) return;
    for (const Tensor& known : stand_ins) {
      if (impl(known).history == edge) return;
    }
    const Output& source = edge.entry->outputs[edge.output];
    set_history(stand_ins.emplace_back(raw::expand(empty({}, source.dtype), source.shape)), edge);
  };

  std::vector<Edge> roots;
  for (const Tensor& output : outputs) cross(roots.emplace_back(edge_of(output)));
  for (const Stretch stretch(roots, start); const auto& [entry, entered] : stretch.stops) {
    if (!entered) continue;
    for (const Input& input : entry->inputs) cross(input.edge);
    for (const Saved& saved : entry->saved) log.note(saved.tensor);
  }
  return stand_ins;
}

/// What `f` does to tensors that outlast it, such as running statistics.
struct Effects {
  std::vector<ReadLog::Read> reads;
  std::vector<WriteLog::Before> writes;

  /// Forgets what `f` made. What it writes to is put back for its second run, so may change.
  void keep_outside(const std::vector<Tensor>& outputs) {
    const auto is_made = [&](const auto& use) {
      const std::shared_ptr<Storage> storage = use.storage.lock();
      return !storage || std::any_of(outputs.begin(), outputs.end(),
                                     [&](const Tensor& y) { return impl(y).storage == storage; });
    };
    std::erase_if(writes, is_made);
    std::erase_if(reads, [&](const ReadLog::Read& read) {
      return is_made(read) || std::any_of(writes.begin(), writes.end(), [&](const auto& write) {
               return write.storage.lock() == read.storage.lock();
             });
    });
  }

  void require_unchanged() const {
    for (const ReadLog::Read& read : reads) {
      const std::shared_ptr<Storage> storage = read.storage.lock();
      require(!storage || storage->version == read.version,
              "backward: a tensor of shape {} that checkpoint's function read has been written to "
              "since. Call backward() before the write or the optimizer's step",
              read.shape);
    }
  }
};

/// While it lives, storages hold what they held before `f` first ran.
class Rewound {
 public:
  explicit Rewound(std::vector<WriteLog::Before> writes) : writes_(std::move(writes)) { swap(); }
  Rewound(const Rewound&) = delete;
  Rewound& operator=(const Rewound&) = delete;
  ~Rewound() { swap(); }

 private:
  void swap() {
    for (auto& [weak, bytes] : writes_) {
      if (const std::shared_ptr<Storage> storage = weak.lock()) {
        std::swap_ranges(bytes.begin(), bytes.end(), storage->data());
        ++storage->version;
      }
    }
  }

  std::vector<WriteLog::Before> writes_;
};

/// Runs `f` on a private copy of `draws`, which no other thread can advance, and returns that copy.
std::pair<std::vector<Tensor>, Generator> run_with(const Generator& draws, const TensorFunction& f,
                                                   const std::vector<Tensor>& inputs) {
  const GeneratorScope scope(draws);
  std::vector<Tensor> outputs = f(inputs);
  return {std::move(outputs), current_generator()};
}

}  // namespace

std::vector<Tensor> detail::checkpoint(const TensorFunction& f, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return f(inputs);
  const Generator draws = current_generator();
  std::vector<Tensor> stand_ins;
  std::vector<Tensor> outputs;
  Effects effects;
  {
    // This run is recorded only to learn what `f` depends on.
    const uint64_t start = next_position();
    ReadLog read_log;
    WriteLog write_log;
    const auto [recorded, advanced] = run_with(draws, f, inputs);
    current_generator() = advanced;
    stand_ins = border_of(recorded, start, read_log);
    for (const Tensor& output : recorded) outputs.push_back(output.detach());
    effects = {std::move(read_log.reads), std::move(write_log.written)};
  }

  Primitive op("checkpoint", stand_ins);
  for (size_t i = 0; i < stand_ins.size(); ++i) op.save({});  // `through` reads inputs here
  for (const Tensor& input : inputs) op.save(input);
  effects.keep_outside(outputs);
  return op.record_all(outputs, [f, draws, effects, count = inputs.size()](const Backward& b) {
    effects.require_unchanged();
    const Rewound rewound(effects.writes);
    std::vector<Tensor> saved;
    while (saved.size() < count) saved.push_back(b.saved(b.inputs() + saved.size()));
    return b.through(
        [&](const std::vector<Tensor>& /*stand_ins*/) { return run_with(draws, f, saved).first; });
  });
}

}  // namespace spool
