#include "spool/data/summary_writer.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <set>
#include <utility>

#include "spool/data/files.hpp"
#include "spool/data/text.hpp"
#include "train/events.hpp"
#include "train/resuming.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t summary_writer_version = 2;  // 1 does not say when the run began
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

/// False if another writer has just taken the name.
bool create_new(const fs::path& path) {
  std::FILE* file = std::fopen(path.c_str(), "wx");
  if (file != nullptr) std::fclose(file);
  return file != nullptr || errno != EEXIST;
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

SummaryWriter::SummaryWriter(fs::path log_dir, const SummaryWriterOptions& options)
    : folder_(std::move(log_dir)),
      began_(options.began.value_or(seconds_since_1970())),
      drops_(options.replace ? Drops::AllRuns
             : options.began ? Drops::ThisRun
                             : Drops::None) {
  std::error_code error;
  fs::create_directories(folder_, error);
  require(!error, "cannot make the folder {}: {}", folder_.string(), error.message());
  require_writable(event_file(folder_, 0));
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
  int64_t next = std::max(number_, earlier.empty() ? 0 : *earlier.rbegin()) + 1;
  while (!create_new(event_file(folder_, next))) ++next;
  file_.open(event_file(folder_, next), std::ios::binary | std::ios::app);
  require_written(file_, event_file(folder_, next));

  // Every file of a run starts with the same event.
  const std::string opening = events::record(events::version_event(began_));
  for (const int64_t number : earlier) {
    const fs::path path = event_file(folder_, number);
    const bool is_own =
        drops_ == Drops::AllRuns || (drops_ == Drops::ThatFile && number == number_) ||
        (drops_ == Drops::ThisRun && bytes_at(path, 0, std::ssize(opening)) == opening);
    if (!is_own) continue;
    std::error_code error;
    if (number == number_) cut_file(path, bytes_);
    if (number > number_) fs::remove(path, error);
    require(!error, "cannot remove old events from {}: {}", folder_.string(), error.message());
  }
  drops_ = Drops::None;
  number_ = next;
  bytes_ = 0;
  append(events::version_event(began_));
}

void SummaryWriter::append(const std::string& event) {
  const std::string record = events::record(event);
  if (!(file_ << record << std::flush)) require_written(file_, event_file(folder_, number_));
  bytes_ += std::ssize(record);
}

TensorDict SummaryWriter::state_dict() const {
  sync_file(event_file(folder_, number_));
  return {{"version", tensor(summary_writer_version)},
          {"began", tensor(began_, DType::Float64)},
          {"file", tensor(number_)},
          {"bytes", tensor(bytes_)}};
}

void SummaryWriter::load_state_dict(const TensorDict& state) {
  TensorDict whole = state;
  const bool is_older = whole.try_emplace("began", tensor(began_, DType::Float64)).second;
  check_versioned_state("SummaryWriter", state_dict(), whole);
  std::tie(number_, bytes_) = std::pair(stored_count(state, "file"), stored_count(state, "bytes"));
  // The files change only at the next event, since the checkpoint may yet be refused.
  drops_ = is_older ? Drops::ThatFile : Drops::ThisRun;
  began_ = whole.at("began").item();
  file_ = std::ofstream();
}

}  // namespace spool::data
