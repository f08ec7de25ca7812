#pragma once

#include <optional>
#include <utility>

#include "spool/optim/optimizer.hpp"

/// @file
/// An option that is left out takes PyTorch's default, or in `add_param_group` the optimizer's own.

namespace spool::optim {

struct SGDOptions {
  std::optional<double> lr{};            ///< 1e-3
  std::optional<double> momentum{};      ///< 0
  std::optional<double> dampening{};     ///< 0
  std::optional<double> weight_decay{};  ///< 0
  std::optional<bool> nesterov{};        ///< false
};

class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});
  void add_param_group(const std::vector<Tensor>& parameters, const SGDOptions& overrides = {});

 private:
  SGDOptions defaults_;
};

/// Two decay rates, or neither: `.betas = {0.9, 0.98}`.
struct Betas : std::optional<std::pair<double, double>> {
  Betas() = default;
  Betas(double first, double second) : optional({first, second}) {}
};

struct AdamOptions {
  std::optional<double> lr{};            ///< 1e-3
  Betas betas{};                         ///< 0.9 and 0.999
  std::optional<double> eps{};           ///< 1e-8
  std::optional<double> weight_decay{};  ///< 0, but 0.01 for AdamW
  std::optional<bool> amsgrad{};         ///< false
};

class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, false) {}
  void add_param_group(const std::vector<Tensor>& parameters, const AdamOptions& overrides = {});

 protected:
  Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, bool decoupled);

 private:
  AdamOptions defaults_;
  bool decoupled_;
};

/// Adam whose weight decay shrinks the weights directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, true) {}
};

struct SparseAdamOptions {
  std::optional<double> lr{};   ///< 1e-3
  Betas betas{};                ///< 0.9 and 0.999
  std::optional<double> eps{};  ///< 1e-8
};

/// Adam for an Embedding with `.sparse`. It changes only the rows that were read, and their
/// moments.
class SparseAdam : public Optimizer {
 public:
  explicit SparseAdam(const std::vector<Tensor>& parameters, const SparseAdamOptions& options = {});
  void add_param_group(const std::vector<Tensor>& parameters,
                       const SparseAdamOptions& overrides = {});

 private:
  SparseAdamOptions defaults_;
};

struct RMSpropOptions {
  std::optional<double> lr{};            ///< 1e-2
  std::optional<double> alpha{};         ///< 0.99
  std::optional<double> eps{};           ///< 1e-8
  std::optional<double> weight_decay{};  ///< 0
  std::optional<double> momentum{};      ///< 0
  std::optional<bool> centered{};        ///< false
};

class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const std::vector<Tensor>& parameters, const RMSpropOptions& options = {});
  void add_param_group(const std::vector<Tensor>& parameters, const RMSpropOptions& overrides = {});

 private:
  RMSpropOptions defaults_;
};

struct AdagradOptions {
  std::optional<double> lr{};            ///< 1e-2
  std::optional<double> weight_decay{};  ///< 0
  std::optional<double> eps{};           ///< 1e-10
};

class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const std::vector<Tensor>& parameters, const AdagradOptions& options = {});
  void add_param_group(const std::vector<Tensor>& parameters, const AdagradOptions& overrides = {});

 private:
  AdagradOptions defaults_;
};

}  // namespace spool::optim
