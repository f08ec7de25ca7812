#include "inspect/page/sketch.hpp"

#include <algorithm>
#include <cmath>

namespace spool {
namespace {

constexpr int64_t most_elements = 32;
constexpr int64_t longest_side = 64;
constexpr int64_t most_patches = 512;

/// Numbers travel as text, because JSON has no NaN or infinity.
std::string number_text(double value) {
  return std::isnan(value) ? "nan" : fmt::format("{:.4g}", value);
}

Json elements_of(const Tensor& tensor) {
  Json texts = Json::array();
  if (is_floating(tensor.dtype())) {
    for (const double value : tensor.to_vector<double>()) texts.push_back(number_text(value));
  } else {
    for (const int64_t value : tensor.to_vector<int64_t>()) texts.push_back(std::to_string(value));
  }
  return texts;
}

/// 'a' to 'y' for -peak to peak, or a mark for what is not finite.
char shade_of(double value, double peak) {
  if (std::isnan(value)) return '?';
  if (std::isinf(value)) return value > 0 ? '+' : '-';
  return static_cast<char>('m' + (peak > 0 ? std::lround(12 * (value / peak)) : 0));
}

/// The last dim runs across. A patch of several elements shows its largest, so none can hide.
Json heat_of(const std::vector<double>& values, int64_t width, double peak) {
  const int64_t height = std::ssize(values) / width;
  int64_t rows = std::min(height, longest_side);
  int64_t columns = std::min(width, longest_side);
  while (rows * columns > most_patches) (rows > columns ? rows : columns) /= 2;
  std::vector<double> patches(rows * columns);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    double& patch = patches[i / width * rows / height * columns + i % width * columns / width];
    if (std::isnan(values[i]) || std::abs(values[i]) > std::abs(patch)) patch = values[i];
  }
  std::string shades;
  for (const double patch : patches) shades += shade_of(patch, peak);
  return {{"columns", columns}, {"heat", shades}};
}

}  // namespace

Json sketch_of(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  const std::vector<double> values = tensor.to_vector<double>();
  double peak = 0;
  for (const double value : values) {
    if (std::isfinite(value)) peak = std::max(peak, std::abs(value));
  }
  const double scale = peak > 0 ? peak : 1;  // so that squares neither overflow nor vanish
  double squares = 0;
  for (const double value : values) squares += (value / scale) * (value / scale);
  Json sketch = tensor.numel() <= most_elements ? Json{{"elements", elements_of(tensor)}}
                                                : heat_of(values, tensor.size(-1), peak);
  sketch["shape"] = std::vector<int64_t>(tensor.shape());
  sketch["dtype"] = to_string(tensor.dtype());
  sketch["norm"] = number_text(scale * std::sqrt(squares));
  sketch["peak"] = number_text(peak);
  return sketch;
}

Json Sketches::add(const Json& sketch) {
  if (sketch.is_null()) return nullptr;
  const auto [place, is_new] = places_.emplace(sketch.dump(), sketches_.size());
  if (is_new) sketches_.push_back(sketch);
  return place->second;
}

}  // namespace spool
