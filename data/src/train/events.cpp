#include "train/events.hpp"

#include <algorithm>
#include <bit>
#include <boost/crc.hpp>
#include <protozero/pbf_builder.hpp>

namespace spool::data::events {
namespace {

constexpr int bins = 30;

// Each message's field numbers.
using protozero::pbf_builder;
using protozero::pbf_tag_type;
enum class Event : pbf_tag_type { WallTime = 1, Step = 2, FileVersion = 3, Summary = 5 };
enum class Summary : pbf_tag_type { Value = 1 };
enum class Value : pbf_tag_type { Tag = 1, Scalar = 2, Histogram = 5 };
enum class Histogram : pbf_tag_type { Min = 1, Max, Count, Sum, SumOfSquares, Limits, Counts };

template <class T>
std::string bytes_of(T value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// CRC-32C, which is not zlib's polynomial, then rotated and offset as TFRecord has it.
std::string masked_crc(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes_of<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xA282EAD8U);
}

}  // namespace

std::string scalar(float value) {
  std::string bytes;
  pbf_builder<Value>(bytes).add_float(Value::Scalar, value);
  return bytes;
}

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
  std::string bytes;
  pbf_builder<Value> content(bytes);
  {  // a nested message gets its length when its builder ends
    pbf_builder<Histogram> message(content, Value::Histogram);
    message.add_double(Histogram::Min, low);
    message.add_double(Histogram::Max, high);
    message.add_double(Histogram::Count, static_cast<double>(values.size()));
    message.add_double(Histogram::Sum, sum);
    message.add_double(Histogram::SumOfSquares, squares);
    message.add_packed_double(Histogram::Limits, limits.begin(), limits.end());
    message.add_packed_double(Histogram::Counts, counts.begin(), counts.end());
  }
  return bytes;
}

std::string version_event(double walltime) {
  std::string bytes;
  pbf_builder<Event> event(bytes);
  event.add_double(Event::WallTime, walltime);
  event.add_string(Event::FileVersion, "brain.Event:2");
  return bytes;
}

std::string summary_event(double walltime, int64_t step, std::string_view tag,
                          const std::string& content) {
  std::string value;
  pbf_builder<Value>(value).add_string(Value::Tag, tag.data(), tag.size());
  std::string summary;
  pbf_builder<Summary>(summary).add_message(Summary::Value, value + content);
  std::string bytes;
  pbf_builder<Event> event(bytes);
  event.add_double(Event::WallTime, walltime);
  event.add_int64(Event::Step, step);
  event.add_message(Event::Summary, summary);
  return bytes;
}

std::string record(const std::string& event) {
  const std::string length = bytes_of<uint64_t>(event.size());
  return length + masked_crc(length) + event + masked_crc(event);
}

}  // namespace spool::data::events
