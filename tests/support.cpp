#include "support.hpp"

#include <cmath>
#include <cstdlib>
#include <spool/data.hpp>

#include "kernels/simd/dispatch.hpp"

namespace spool::test {

std::string difference(const Tensor& actual, const Tensor& expected, double allowed) {
  if (actual.shape() != expected.shape())
    return fmt::format("shape {} is not {}", actual.shape(), expected.shape());
  const std::vector<double> got = actual.to_vector<double>();
  const std::vector<double> wanted = expected.to_vector<double>();
  std::string report;
  double worst = allowed;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const double error = std::isfinite(got[i] - wanted[i])
                             ? std::abs(got[i] - wanted[i]) / std::max(1.0, std::abs(wanted[i]))
                             : inf;
    if (error <= worst) continue;
    worst = error;
    report = fmt::format("element {} of {} is {}, not {}", i, actual.shape(), got[i], wanted[i]);
  }
  return report;
}

std::string failure_to_refuse(const std::function<void()>& f, std::string_view words) {
  try {
    f();
  } catch (const Error& error) {
    const std::string message = error.what();
    return message.find(words) != std::string::npos ? "" : "the message is: " + message;
  }
  return "nothing was thrown";
}

std::string warnings_of(const std::function<void()>& f) {
  std::string lines;
  struct Listening {
    WarningHandler previous;
    ~Listening() { set_warning_handler(previous); }
  } const listening{set_warning_handler([&](const std::string& line) { lines += line + "\n"; })};
  f();
  return lines;
}

Ints ints(const Tensor& x) { return x.to_vector<int64_t>(); }

Tensor flat(const Tensors& tensors) {
  Tensors parts;
  for (const Tensor& part : tensors) parts.push_back(flatten(part.detach()));
  return cat(parts);
}

Tensor wave(const Dims& shape, int64_t key, DType dtype) {
  std::vector<double> values = arange(shape.product()).to_vector<double>();
  for (double& i : values) i = std::sin(static_cast<double>(1 + key) + 0.7 * i + 0.13 * i * i);
  return tensor(values, shape).to(dtype);
}

Tensor leaf(const Dims& shape, int64_t key, DType dtype) {
  return wave(shape, key, dtype).requires_grad_();
}

Tensors fill(nn::Module& module, DType dtype) {
  module.to(dtype);
  const auto named = module.named_parameters();
  Tensors parameters;
  for (const auto& [name, parameter] : TensorDict(named.begin(), named.end())) {
    parameter.detach().copy_(0.5 * wave(parameter.shape(), std::ssize(parameters)));
    parameters.push_back(parameter);
  }
  return parameters;
}

Tensor mixture(const Tensors& outputs) {
  Tensors terms;
  for (const Tensor& y : outputs)
    terms.push_back(sum(y * wave(y.shape(), 50 + std::ssize(terms), y.dtype())));
  return sum(stack(terms));
}

Tensor values_and_gradients(const Tensors& outputs, const Tensors& inputs) {
  return cat({flat(outputs), flat(grad(mixture(outputs), inputs,
                                       {.retain_graph = true, .materialize_grads = true}))});
}

TensorDict reference(const std::string& name) {
  return data::load_safetensors(std::filesystem::path(SPOOL_REFERENCE_DIR) /
                                (name + ".safetensors"))
      .tensors;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = (std::filesystem::temp_directory_path() / "spool-test-XXXXXX").string();
  require(mkdtemp(name.data()) != nullptr, "cannot create {}", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::write(const std::string& name,
                                             std::string_view bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

int64_t TemporaryFolder::files() const {
  return std::distance(std::filesystem::directory_iterator(path_), {});
}

void on_every_simd_target(const std::function<void()>& f) {
  for (const int64_t target : kernels::simd_targets()) {
    const std::string name = hwy::TargetName(target);
    CAPTURE(name);
    kernels::simd_target() = target;
    CHECK_NOTHROW(f());
  }
  kernels::simd_target() = kernels::simd_targets().front();
}

void with_threads(int64_t count, const std::function<void()>& f) {
  const int64_t before = get_num_threads();
  set_num_threads(count);
  CHECK_NOTHROW(f());
  set_num_threads(before);
}

}  // namespace spool::test
