#include "spool/autograd/dims.hpp"

#include <algorithm>

#include "spool/autograd/error.hpp"

namespace spool {

Dims Dims::from(size_t first) const {
  return Dims(std::span(begin() + std::min(first, size_), end()));
}

Dims Dims::first(size_t count) const { return Dims(std::span(begin(), std::min(count, size_))); }

Dims Dims::with(size_t i, int64_t value) const {
  Dims result = *this;
  result[i] = value;
  return result;
}

Dims Dims::followed_by(const Dims& more) const {
  Dims result = *this;
  for (const int64_t value : more) result.push_back(value);
  return result;
}

int64_t Dims::product() const {
  // Zeros are set aside, so that no stride of an empty tensor can overflow either.
  constexpr int64_t most_elements = int64_t{1} << 56;
  int64_t product = 1;
  bool has_zero = false;
  for (const int64_t size : *this) {
    require(size >= 0, "shape {} has a negative size", *this);
    has_zero = has_zero || size == 0;
    require(!__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) &&
                product <= most_elements,
            "shape {} has too many elements", *this);
  }
  return has_zero ? 0 : product;
}

void Dims::throw_full() { fail("a tensor has at most {} dims", capacity); }

void Dims::throw_out_of_range(size_t i) const {
  fail("index {} is out of range for the dims {}; size(dim) takes negative dims",
       static_cast<int64_t>(i), *this);
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const int64_t value : dims) text += fmt::format("{}{}", text.empty() ? "" : ", ", value);
  return "[" + text + "]";
}

}  // namespace spool
