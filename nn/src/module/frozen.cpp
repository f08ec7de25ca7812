#include "spool/nn/frozen.hpp"

#include <set>

#include "fused/frozen.hpp"
#include "layers/parameters.hpp"
#include "spool/nn/attention.hpp"
#include "spool/nn/layers.hpp"

namespace spool::nn {
namespace {

/// A matrix that `linear` reads. Several named projections may be stacked along its rows.
struct Projection {
  Tensor weight;
  std::vector<std::pair<std::string, int64_t>> parts;
};

std::vector<Projection> projections_in(Module& model) {
  std::vector<Projection> found;
  for (const auto& [path, module] : model.named_modules()) {
    const std::string prefix = path.empty() ? "" : path + ".";
    if (const auto* layer = dynamic_cast<Linear*>(module))
      found.push_back({layer->weight, {{prefix, layer->weight.size(0)}}});
    const auto* attention = dynamic_cast<MultiheadAttention*>(module);
    if (attention == nullptr) continue;
    const std::array apart{attention->q_proj_weight, attention->k_proj_weight,
                           attention->v_proj_weight};
    const bool is_stacked = attention->in_proj_weight.defined();
    if (is_stacked) found.push_back({attention->in_proj_weight, {}});
    for (size_t i = 0; i < apart.size(); ++i) {
      if (!is_stacked) found.push_back({apart.at(i), {}});
      found.back().parts.emplace_back(prefix + "qkv"[i] + "_proj.",
                                      attention->projected_widths()[i]);
    }
  }
  return found;
}

}  // namespace

void freeze(const Tensor& matrix, Weights form,
            const std::function<Tensor(int64_t, int64_t)>& rows) {
  const NoGrad guard;
  freeze_matrix(matrix, static_cast<uint8_t>(form), rows);
}

void freeze(const Tensor& matrix, Weights form) {
  if (!is_frozen_matrix(matrix)) matrix.requires_grad_(false);
  const Tensor values = is_frozen_matrix(matrix) ? thawed_copy(matrix) : matrix.detach();
  freeze(matrix, form,
         [&](int64_t first, int64_t count) { return slice(values, 0, first, first + count); });
}

void freeze(Module& model, Weights form) {
  model.requires_grad_(false);
  for (const Projection& projection : projections_in(model)) freeze(projection.weight, form);
  model.apply<Embedding>([&](Embedding& table) { freeze(table.weight, form); });
}

Tensor thawed(const Tensor& matrix) {
  return is_frozen_matrix(matrix) ? thawed_copy(matrix) : matrix.detach().clone();
}

struct LoRA::Adapter {
  struct Pair {
    std::string name;
    Tensor a, b;
  };

  Tensor weight;
  Tensor scale;
  std::vector<Pair> pairs{};
  Addend addend = [this](const Tensor& x) {
    std::vector<Tensor> parts;
    for (const auto& [name, a, b] : pairs) parts.push_back(linear(linear(x, a) * scale, b));
    return parts.size() == 1 ? parts[0] : cat(parts, -1);
  };
};

LoRA::LoRA(Module& model, int64_t rank, const LoRAOptions& options)
    : scale_(tensor(options.alpha) / require_positive("LoRA", "rank", rank)) {
  std::set<const void*> taken;
  model.apply<Embedding>([&](Embedding& table) { taken.insert(identity_of(table.weight)); });
  std::vector<Projection> projections = projections_in(model);
  std::erase_if(projections,
                [&](const Projection& p) { return !taken.insert(identity_of(p.weight)).second; });
  require(!projections.empty(),
          "LoRA: the model's visit names no Linear or MultiheadAttention to adapt");
  for (const auto& [weight, parts] : projections) {
    require(weight.dtype() == DType::Float32, "LoRA: {}weight must be Float32, got {}",
            parts[0].first, weight.dtype());
    require(!has_addend(weight), "LoRA: {}weight has a LoRA already; merge() or destroy that first",
            parts[0].first);
  }
  for (const auto& [weight, parts] : projections) {
    if (!is_frozen_matrix(weight)) freeze(weight, Weights::Float32);
    const auto adapter = adapters_.emplace_back(new Adapter{weight, scale_});
    const int64_t columns = weight.size(1);
    for (const auto& [name, rows] : parts) {
      adapter->pairs.push_back({name, uniform_parameter("lora_A", {rank, columns}, columns),
                                parameter("lora_B", zeros({rows, rank}))});
    }
    set_addend(weight, {adapter, &adapter->addend});
  }
  model.requires_grad_(false);
}

void LoRA::visit(Visitor& v) {
  v.buffer("scale", scale_);
  for (const std::shared_ptr<Adapter>& adapter : adapters_) {
    for (auto& [name, a, b] : adapter->pairs) {
      v(name + "lora_A", a);
      v(name + "lora_B", b);
    }
  }
}

void LoRA::merge() {
  const NoGrad guard;
  for (const std::shared_ptr<Adapter>& adapter : std::exchange(adapters_, {})) {
    std::vector<Tensor> changes;
    for (const auto& [name, a, b] : adapter->pairs)
      changes.push_back(matmul(b * adapter->scale, a));
    thaw_as(adapter->weight, thawed_copy(adapter->weight) + cat(changes));
  }
}

}  // namespace spool::nn
