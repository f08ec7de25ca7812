#include "loop/events.hpp"

#include <algorithm>
#include <bit>

namespace spool::data::events {
namespace {

constexpr int bins = 30;

template <class T>
std::string bytes_of(T value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// A protobuf field starts with its number and its wire type.
std::string field(int number, int64_t value) { return varint(number << 3) + varint(value); }
std::string field(int number, double value) { return varint(number << 3 | 1) + bytes_of(value); }
std::string field(int number, float value) { return varint(number << 3 | 5) + bytes_of(value); }
std::string field(int number, std::string_view bytes) {
  return (varint(number << 3 | 2) + varint(bytes.size())).append(bytes);
}

/// CRC-32C, which is not zlib's polynomial, then rotated and offset as TFRecord has it.
std::string masked_crc(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78U);
  }
  return bytes_of<uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8U);
}

}  // namespace

std::string scalar(float value) { return field(2, value); }

std::string histogram(const std::vector<double>& values) {
  const auto [low, high] = std::ranges::minmax(values);
  std::vector<double> limits(low == high ? 1 : bins, high);
  for (int bin = 1; bin < std::ssize(limits); ++bin)
    limits[bin - 1] = low + bin * ((high - low) / bins);
  std::vector<double> counts(limits.size());
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    ++counts[std::upper_bound(limits.begin(), limits.end() - 1, value) - limits.begin()];
    sum += value;
    squares += value * value;
  }
  const auto packed = [](const std::vector<double>& numbers) {
    std::string bytes;
    for (const double number : numbers) bytes += bytes_of(number);
    return bytes;
  };
  return field(5, field(1, low) + field(2, high) + field(3, static_cast<double>(values.size())) +
                      field(4, sum) + field(5, squares) + field(6, packed(limits)) +
                      field(7, packed(counts)));
}

std::string version_event(double walltime) {
  return field(1, walltime) + field(3, "brain.Event:2");
}

std::string summary_event(double walltime, int64_t step, std::string_view tag,
                          const std::string& content) {
  return field(1, walltime) + field(2, step) + field(5, field(1, field(1, tag) + content));
}

std::string record(const std::string& event) {
  const std::string length = bytes_of<uint64_t>(event.size());
  return length + masked_crc(length) + event + masked_crc(event);
}

}  // namespace spool::data::events
