#include "inspect/page/sketch.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace spool {
namespace {

constexpr int64_t most_elements = 32;
constexpr int64_t longest_side = 64;
constexpr int64_t most_patches = 512;

/// Numbers travel as text, because JSON has no NaN or infinity.
std::string json_number(double value) {
  return std::isnan(value) ? "\"nan\"" : fmt::format("\"{:.4g}\"", value);
}

std::string elements_of(const Tensor& tensor) {
  std::vector<std::string> texts;
  if (is_floating(tensor.dtype())) {
    for (const double value : tensor.to_vector<double>()) texts.push_back(json_number(value));
  } else {
    for (const int64_t value : tensor.to_vector<int64_t>())
      texts.push_back(fmt::format("\"{}\"", value));
  }
  return json_list(texts);
}

/// 'a' to 'y' for -peak to peak, or a mark for what is not finite.
char shade_of(double value, double peak) {
  if (std::isnan(value)) return '?';
  if (std::isinf(value)) return value > 0 ? '+' : '-';
  return static_cast<char>('m' + (peak > 0 ? std::lround(12 * (value / peak)) : 0));
}

/// The last dim runs across. A patch of several elements shows its largest, so none can hide.
std::string heat_of(const std::vector<double>& values, int64_t width, double peak) {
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
  return fmt::format(R"("columns":{},"heat":"{}")", columns, shades);
}

}  // namespace

std::string json_text(std::string_view text) {
  std::string safe;
  for (const char c :
       nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace))
    safe += c == '<' ? "\\u003c" : std::string(1, c);
  return safe;
}

std::string json_list(const std::vector<std::string>& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string sketch_of(const Tensor& tensor) {
  if (!tensor.defined()) return "null";
  const std::vector<double> values = tensor.to_vector<double>();
  double peak = 0;
  for (const double value : values) {
    if (std::isfinite(value)) peak = std::max(peak, std::abs(value));
  }
  const double scale = peak > 0 ? peak : 1;  // so that squares neither overflow nor vanish
  double squares = 0;
  for (const double value : values) squares += (value / scale) * (value / scale);
  return fmt::format(R"({{"shape":{},"dtype":"{}","norm":{},"peak":{},{}}})", tensor.shape(),
                     tensor.dtype(), json_number(scale * std::sqrt(squares)), json_number(peak),
                     tensor.numel() <= most_elements ? "\"elements\":" + elements_of(tensor)
                                                     : heat_of(values, tensor.size(-1), peak));
}

std::string Sketches::add(const std::string& sketch) {
  if (sketch == "null") return sketch;
  const auto [place, is_new] = places_.emplace(sketch, sketches_.size());
  if (is_new) sketches_.push_back(sketch);
  return std::to_string(place->second);
}

}  // namespace spool
