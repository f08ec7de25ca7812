#include "spool/autograd/checkpoint.hpp"

#include <algorithm>
#include <cmath>

#include "deferred/defer.hpp"
#include "guards/writes.hpp"
#include "spool/autograd.hpp"
#include "tape/entry.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

/// What a stretch of tape takes from outside itself.
struct Border {
  /// One for each edge out of the stretch. They have a shape and a history, but no elements to
  /// speak of.
  std::vector<Tensor> stand_ins;
  /// What it saved. Those that outlast it must not change before it runs again.
  std::vector<std::weak_ptr<TensorImpl>> saved;
};

Border border_of(const std::vector<Tensor>& outputs, uint64_t start) {
  Border border;
  const auto cross = [&](const Edge& edge) {
    if (!edge.entry || (!edge.entry->is_leaf && edge.entry->position >= start)) return;
    for (const Tensor& known : border.stand_ins) {
      if (impl(known).history == edge) return;
    }
    const Output& source = edge.entry->outputs[edge.output];
    set_history(border.stand_ins.emplace_back(raw::expand(empty({}, source.dtype), source.shape)),
                edge);
  };

  std::vector<Edge> roots;
  for (const Tensor& output : outputs) cross(roots.emplace_back(edge_of(output)));
  for (const Stretch stretch(roots, start); const auto& [entry, entered] : stretch.stops) {
    if (!entered) continue;
    for (const Input& input : entry->inputs) cross(input.edge);
    for (const Saved& saved : entry->saved)
      border.saved.push_back(TensorImpl::pointer(saved.tensor));
  }
  return border;
}

/// `f` can depend on anything, so a change shows only in its results: in their norms and sums.
struct Summary {
  double value;
  double rounding;
};

std::vector<Summary> digest_of(const std::vector<Tensor>& outputs) {
  const NoGrad guard;
  std::vector<Summary> digest;
  for (const Tensor& y : outputs) {
    if (!is_floating(y.dtype())) continue;
    const double size = norm(y).item();
    const double precision = y.dtype() == DType::Float32 ? 2e-5 : 1e-12;
    for (const double value : {size, sum(y).item()})
      digest.push_back({value, precision * (size + std::abs(value))});
  }
  return digest;
}

void require_same_results(const std::vector<Summary>& first, const std::vector<Summary>& second) {
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    const auto [value, rounding] = first[i];
    require(!(std::abs(value - second[i].value) > rounding) &&
                std::isnan(value) == std::isnan(second[i].value),
            "backward: checkpoint's function gave other results when it ran again. Something that "
            "it uses has been written to, replaced or put in another mode; call backward() first");
  }
}

/// While it lives, storages hold what they held before `f` first ran.
class Rewound {
 public:
  explicit Rewound(const std::vector<WriteLog::Before>& writes) {
    for (const auto& [storage, bytes] : writes) {
      // A version that no other contents will ever have, for the sake of caches.
      if (!storage.expired()) other_.push_back({storage.lock(), bytes, next_position() << 24});
    }
    swap();
  }
  Rewound(const Rewound&) = delete;
  Rewound& operator=(const Rewound&) = delete;
  ~Rewound() { swap(); }

 private:
  struct Contents {
    std::shared_ptr<Storage> storage;
    std::vector<std::byte> bytes;
    uint64_t version;
  };

  void swap() {
    for (auto& [storage, bytes, version] : other_) {
      std::swap_ranges(bytes.begin(), bytes.end(), storage->data());
      version = storage->version.exchange(version);
    }
  }

  std::vector<Contents> other_;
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
  const deferred::AtOnce at_once;
  Border border;
  std::vector<Tensor> outputs;
  std::vector<WriteLog::Before> writes;
  {
    // This run is recorded only to learn what `f` depends on.
    const uint64_t start = next_position();
    WriteLog log;
    const auto [recorded, advanced] = run_with(draws, f, inputs);
    current_generator() = advanced;
    border = border_of(recorded, start);
    for (const Tensor& output : recorded) outputs.push_back(output.detach());
    writes = std::move(log.written);
  }
  std::erase_if(writes, [&](const WriteLog::Before& write) {  // those to what `f` itself made
    return write.storage.expired() || std::ranges::any_of(outputs, [&](const Tensor& y) {
             return impl(y).storage == write.storage.lock();
           });
  });
  const std::vector<Summary> digest = digest_of(outputs);

  Primitive op("checkpoint", border.stand_ins);
  for (size_t i = 0; i < border.stand_ins.size(); ++i) op.save({});  // `through` reads inputs here
  for (const Tensor& input : inputs) op.save(input);
  for (const std::weak_ptr<TensorImpl>& saved : border.saved) {
    if (!saved.expired()) op.save(Tensor(saved.lock()));
  }
  return op.record_all(outputs,
                       [f, draws, writes, digest, count = inputs.size()](const Backward& b) {
                         const Rewound rewound(writes);
                         std::vector<Tensor> saved;
                         while (saved.size() < count)
                           saved.push_back(b.saved(b.inputs() + saved.size()));
                         return b.through([&](const std::vector<Tensor>& /*stand_ins*/) {
                           std::vector<Tensor> again = run_with(draws, f, saved).first;
                           require_same_results(digest, digest_of(again));
                           return again;
                         });
                       });
}

}  // namespace spool
