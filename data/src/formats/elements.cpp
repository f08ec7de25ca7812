#include "formats/elements.hpp"

#include <fp16.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace spool::data {
namespace {

static_assert(std::endian::native == std::endian::little, "the files are little-endian");

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

bool from_byte(uint8_t byte) { return byte != 0; }

template <class Stored>
int64_t from_integer(Stored value) {
  if (!std::in_range<int64_t>(value))
    throw Unsupported(fmt::format("it holds {}, which does not fit in an Int64", value));
  return static_cast<int64_t>(value);  // NOLINT(bugprone-signed-char-misuse): I8 is a number
}

template <class Stored, auto Convert>
void widen(const char* stored, const Tensor& tensor) {
  using Wide = decltype(Convert(Stored{}));
  tensor.write<Wide>([&](std::span<Wide> values) {
    for (Wide& value : values) {
      Stored element;
      std::memcpy(&element, stored, sizeof element);
      stored += sizeof element;
      value = Convert(element);
    }
  });
}

template <class Stored>
constexpr StoredType integer(std::string_view name) {
  return {name, sizeof(Stored), DType::Int64, widen<Stored, from_integer<Stored>>};
}

/// The first of each dtype is the one that spool writes.
constexpr std::array stored_types{
    StoredType{"F64", 8, DType::Float64, nullptr},
    StoredType{"F32", 4, DType::Float32, nullptr},
    StoredType{"I64", 8, DType::Int64, nullptr},
    StoredType{"BOOL", 1, DType::Bool, widen<uint8_t, from_byte>},
    StoredType{"F16", 2, DType::Float32, widen<uint16_t, fp16_ieee_to_fp32_value>},
    StoredType{"BF16", 2, DType::Float32, widen<uint16_t, from_bfloat16>},
    integer<int8_t>("I8"),
    integer<int16_t>("I16"),
    integer<int32_t>("I32"),
    integer<uint8_t>("U8"),
    integer<uint16_t>("U16"),
    integer<uint32_t>("U32"),
    integer<uint64_t>("U64"),
};

}  // namespace

const StoredType* find_stored_type(std::string_view name) {
  const auto* found = std::find_if(stored_types.begin(), stored_types.end(),
                                   [&](const StoredType& type) { return type.name == name; });
  return found == stored_types.end() ? nullptr : found;
}

const StoredType& stored_type_of(DType dtype) {
  return *std::find_if(stored_types.begin(), stored_types.end(),
                       [&](const StoredType& type) { return type.dtype == dtype; });
}

void read_elements(const ReadBytes& read, const StoredType& type, const Tensor& target) {
  constexpr int64_t piece = 1 << 16;
  const Tensor flat = target.view({target.numel()});
  std::string narrow;
  for (int64_t first = 0; first < flat.numel(); first += piece) {
    const Tensor part = flat.slice(0, first, first + piece);
    const int64_t bytes = part.numel() * type.bytes;
    if (type.widen == nullptr) {
      part.write([&](auto values) { read(values.data(), bytes); });
    } else {
      narrow.resize(bytes);
      read(narrow.data(), bytes);
      type.widen(narrow.data(), part);
    }
  }
}

std::string_view element_bytes(const Tensor& contiguous) {
  return with_element_type(contiguous.dtype(), [&]<class T>(T) {
    const auto values = contiguous.values<T>();
    return std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  });
}

}  // namespace spool::data
