#include "spool/data/summary_writer.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <set>
#include <utility>

#include "loop/events.hpp"
#include "loop/resuming.hpp"
#include "spool/data/files.hpp"
#include "spool/data/text.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t summary_writer_version = 1;
constexpr std::string_view event_prefix = "events.out.tfevents.spool.";

/// TensorBoard reads a folder's files in the order of their names.
fs::path event_file(const fs::path& folder, int64_t number) {
  return folder / fmt::format("{}{:06}", event_prefix, number);
}

std::set<int64_t> event_file_numbers(const fs::path& folder) {
  std::set<int64_t> numbers;
  std::error_code error;
  for (const fs::path& path : fs::directory_iterator(folder, error)) {
    const std::string name = path.filename();
    if (!name.starts_with(event_prefix)) continue;
    int32_t number = 0;
    std::from_chars(name.data() + event_prefix.size(), name.data() + name.size(), number);
    if (number > 0 && path == event_file(folder, number)) numbers.insert(number);
  }
  require(!error, "cannot read {}: {}", folder.string(), error.message());
  return numbers;
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

SummaryWriter::SummaryWriter(fs::path log_dir, const SummaryWriterOptions& options)
    : folder_(std::move(log_dir)), drops_rest_(options.replace) {
  std::error_code error;
  fs::create_directories(folder_, error);
  require(!error, "cannot make the folder {}: {}", folder_.string(), error.message());
  require_writable(event_file(folder_, 0));
  const std::set<int64_t> earlier = event_file_numbers(folder_);
  if (options.replace || earlier.empty()) return;
  number_ = *earlier.rbegin();
  bytes_ = cut_file(event_file(folder_, number_), INT64_MAX);
}

void SummaryWriter::add_scalar(std::string_view tag, double value, int64_t global_step,
                               const EventOptions& options) {
  add(tag, events::scalar(static_cast<float>(value)), global_step, options);
}

void SummaryWriter::add_histogram(std::string_view tag, const Tensor& values, int64_t global_step,
                                  const EventOptions& options) {
  require(values.defined() && values.numel() > 0, "add_histogram: \"{}\" has no values", tag);
  const Tensor numbers = values.detach().to(DType::Float64);
  require(all(isfinite(numbers)).item<bool>(), "add_histogram: \"{}\" holds NaN or infinity", tag);
  add(tag, events::histogram(numbers.to_vector<double>()), global_step, options);
}

void SummaryWriter::add(std::string_view tag, const std::string& content, int64_t step,
                        const EventOptions& options) {
  require(!tag.empty() && is_utf8(tag), "SummaryWriter: a tag must be UTF-8, and not empty");
  if (!file_.is_open()) begin_file();
  append(
      events::summary_event(options.walltime.value_or(seconds_since_1970()), step, tag, content));
}

/// A running TensorBoard keeps its place in each file, so new events never go into one that was
/// cut.
void SummaryWriter::begin_file() {
  const std::set<int64_t> earlier = event_file_numbers(folder_);
  const int64_t next = std::max(number_, earlier.empty() ? 0 : *earlier.rbegin()) + 1;
  const fs::path path = event_file(folder_, next);
  file_.open(path, std::ios::binary | std::ios::app);
  require_written(file_, path);
  if (std::exchange(drops_rest_, false)) {
    cut_file(event_file(folder_, number_), bytes_);
    for (const int64_t number : earlier) {
      std::error_code error;
      if (number > number_) fs::remove(event_file(folder_, number), error);
      require(!error, "cannot remove old events from {}: {}", folder_.string(), error.message());
    }
  }
  number_ = next;
  bytes_ = 0;
  append(events::version_event(seconds_since_1970()));
}

void SummaryWriter::append(const std::string& event) {
  const std::string record = events::record(event);
  if (!(file_ << record << std::flush)) require_written(file_, event_file(folder_, number_));
  bytes_ += std::ssize(record);
}

TensorDict SummaryWriter::state_dict() const {
  return {{"version", tensor(summary_writer_version)},
          {"file", tensor(number_)},
          {"bytes", tensor(bytes_)}};
}

void SummaryWriter::load_state_dict(const TensorDict& state) {
  check_versioned_state("SummaryWriter", state_dict(), state);
  std::tie(number_, bytes_) = std::pair(stored_count(state, "file"), stored_count(state, "bytes"));
  // The files change only at the next event, since the checkpoint may yet be refused.
  drops_rest_ = true;
  file_ = std::ofstream();
}

}  // namespace spool::data
