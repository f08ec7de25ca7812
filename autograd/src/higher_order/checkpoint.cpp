#include "spool/autograd/checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "calls/apply.hpp"
#include "calls/scheduler.hpp"
#include "kernels/elementwise/random.hpp"
#include "spool/autograd.hpp"
#include "tape/history.hpp"
#include "tensor/random.hpp"
#include "tensor/raw.hpp"
#include "writes/writes.hpp"

namespace spool {
namespace {

/// What a stretch of tape takes from outside itself.
struct Border {
  /// One for each edge out of the stretch. They have a shape and a history, but no elements to
  /// speak of.
  std::vector<Tensor> stand_ins;
  /// A tensor on each storage that it saved. Those that outlast it must not change before it runs
  /// again.
  std::unordered_map<const Storage*, Tensor> saved;
};

Border border_of(const std::vector<Tensor>& outputs, uint64_t start) {
  Border border;
  std::set<std::pair<const Entry*, size_t>> crossed;
  const auto cross = [&](const Edge& edge) {
    if (!edge.entry || (!edge.entry->is_leaf && edge.entry->position >= start)) return;
    if (!crossed.emplace(edge.entry.get(), edge.output).second) return;
    const Output& source = edge.entry->outputs[edge.output];
    set_history(border.stand_ins.emplace_back(raw::expand(empty({}, source.dtype), source.shape)),
                edge);
  };

  std::vector<Edge> roots;
  for (const Tensor& output : outputs) cross(roots.emplace_back(edge_of(output)));
  for (const Visit& entry : history(roots, start)) {
    if (!entry.is_open()) continue;
    for (const Input& input : entry->inputs) cross(input.edge);
    for (const Saved& saved : entry->saved) {
      if (saved.tensor.defined())
        border.saved.emplace(impl(saved.tensor).storage.get(), raw::alias(saved.tensor));
    }
  }
  for (const Tensor& output : outputs) border.saved.erase(impl(output).storage.get());
  return border;
}

/// `f` can depend on anything, so a change shows only in its results. This stands for a block of
/// them: a sum with a weight for each place, so that moving elements changes it too.
struct Summary {
  double value;
  double rounding;
};

std::vector<Summary> digest_of(const std::vector<Tensor>& outputs) {
  constexpr size_t block = 256;
  static const std::vector<double> weights = [] {
    std::vector<double> drawn;
    for (int64_t i = 0; drawn.size() < block; ++i)
      drawn.push_back(std::ldexp(static_cast<double>(kernels::random_bits(0, i)), -63) - 1);
    return drawn;
  }();
  std::vector<Summary> digest;
  for (const Tensor& y : outputs) {
    const Values<double> values = raw::convert(y, DType::Float64).values<double>();
    const size_t first = digest.size();
    double squares = 0;
    for (size_t start = 0; start < values.size(); start += block) {
      Summary finite{0, 0};
      Summary others{0, 0};
      for (size_t i = start; i < std::min(start + block, values.size()); ++i) {
        const double value = values[i];
        if (std::isfinite(value)) {
          finite.value += weights[i - start] * value;
          finite.rounding += value * value;
        } else {
          others.value += weights[i - start] * (std::isnan(value) ? 2 : std::copysign(1, value));
        }
      }
      squares += finite.rounding;
      digest.insert(digest.end(), {finite, others});
    }
    // A block of small elements may be what is left of large ones, so the whole tensor counts too.
    const double precision = y.dtype() == DType::Float32 ? 2e-5 : 1e-12;
    const double typical = squares * block / static_cast<double>(std::max(values.size(), block));
    for (size_t i = first; i < digest.size(); i += 2)
      digest[i].rounding = precision * std::sqrt(digest[i].rounding + typical);
  }
  return digest;
}

void require_same_results(const std::vector<Summary>& first, const std::vector<Summary>& second) {
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    require(!(std::abs(first[i].value - second[i].value) > first[i].rounding),
            "backward: checkpoint's function gave other results when it ran again. Something that "
            "it uses has been written to, replaced or put in another mode; call backward() first");
  }
}

/// While it lives, storages hold what they held before `f` first ran.
class Rewound {
 public:
  explicit Rewound(const WriteLog::Contents& writes) {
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

}  // namespace

std::vector<Tensor> detail::checkpoint(const TensorFunction& f, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return f(inputs);
  const Generator generator = current_generator();
  const AtOnce at_once("checkpoint");
  Border border;
  std::vector<Tensor> outputs;
  WriteLog::Contents writes;
  std::vector<uint64_t> draws;
  {
    // This run is recorded only to learn what `f` depends on.
    const uint64_t start = next_position();
    WriteLog log;
    DrawLog drawn;
    const std::vector<Tensor> recorded = f(inputs);
    draws = std::move(drawn.states);
    border = border_of(recorded, start);
    for (const Tensor& output : recorded) outputs.push_back(output.detach());
    writes = std::move(log.written);
  }
  std::erase_if(border.saved,
                [](const auto& saved) { return impl(saved.second).storage.use_count() == 1; });
  // Writes to what `f` itself made need no undoing.
  std::erase_if(writes, [](const auto& write) { return write.first.expired(); });
  for (const Tensor& output : outputs) writes.erase(impl(output).storage);
  const std::vector<Summary> digest = digest_of(outputs);

  BuiltIn op("checkpoint", border.stand_ins);
  for (size_t i = 0; i < border.stand_ins.size(); ++i) op.save({});  // `through` reads inputs here
  for (const Tensor& input : inputs) op.save(input);
  for (const auto& [storage, saved] : border.saved) op.save(saved);
  return op.record_all(
      outputs, [f, generator, draws, writes, digest, count = inputs.size()](const Backward& b) {
        const Rewound rewound(writes);
        std::vector<Tensor> saved;
        while (saved.size() < count) saved.push_back(b.saved(b.inputs() + saved.size()));
        return b.through([&](const std::vector<Tensor>& /*stand_ins*/) {
          const GeneratorScope scope(generator);  // in case `f` seeds it
          const DrawLog same_draws(draws);
          std::vector<Tensor> again = f(saved);
          require_same_results(digest, digest_of(again));
          return again;
        });
      });
}

}  // namespace spool
