#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The few messages of TensorBoard's event.proto and summary.proto that spool writes, as bytes.
namespace spool::data::events {

std::string scalar(float value);
/// `values` are finite, and there is at least one.
std::string histogram(const std::vector<double>& values);

/// What every file starts with.
std::string version_event(double walltime);
/// `content` is a scalar or a histogram: the fields of a Summary.Value that follow its tag.
std::string summary_event(double walltime, int64_t step, std::string_view tag,
                          const std::string& content);

/// An event as a TFRecord: with its length, and a checksum of each.
std::string record(const std::string& event);

}  // namespace spool::data::events
