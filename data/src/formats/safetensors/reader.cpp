#include "formats/safetensors/reader.hpp"

#include <algorithm>
#include <istream>

#include "formats/safetensors/checksum.hpp"
#include "spool/autograd/creation.hpp"

namespace spool::data {
namespace {

/// Files that are often taken for safetensors: how each starts, and what to say of it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> lookalikes{{
    {"PK\3\4",
     "it is a zip archive. NumPy's .npz needs load_npz. If it is PyTorch's .pt, load it in Python, "
     "and write its tensors with safetensors' save_file"},
    {"\x93NUMPY", "it is NumPy's .npy, which needs load_npy"},
    {"\x80\2\x8A\n",
     "it is a pickle, PyTorch's older .pt; load it in Python, and write its "
     "tensors with safetensors' save_file"},
    {"version ", "it looks like a Git LFS pointer; fetch the file itself with git lfs pull"},
}};

}  // namespace

void fail_for_memory(const std::string& name) {
  fail("cannot load {}: its header lists more than fits in memory; free some, or split the file",
       name);
}

SafetensorsReader::SafetensorsReader(std::istream& input, const std::string& name) try
    : input_(&input), name_(name) {
  read_header();
  if (const auto checksum = header_.metadata.extract(checksum_key)) verify(checksum.mapped());
  erase_hub_format(header_.metadata);
} catch (const std::bad_alloc&) {
  fail_for_memory(name);
}

void SafetensorsReader::read_header() {
  const int64_t size = input_->seekg(0, std::ios::end).tellg();
  if (size < 0) refuse("it is a pipe, or something else that cannot seek; copy it to a file");
  uint64_t length = 0;
  read_bytes(0, &length, sizeof length);
  const std::string_view start(reinterpret_cast<const char*>(&length), sizeof length);
  const int64_t rest = size - std::ssize(start);
  if (length > static_cast<uint64_t>(std::min(rest, max_safetensors_header_bytes))) {
    for (const auto& [signature, advice] : lookalikes) {
      if (start.starts_with(signature)) refuse(advice);
    }
    malformed(length > static_cast<uint64_t>(rest)
                  ? fmt::format("its first bytes claim a header of {} bytes, but only {} follow",
                                length, rest)
                  : fmt::format("its header has {} bytes, over the limit of {}", length,
                                max_safetensors_header_bytes));
  }
  std::string json(length, '\0');
  read_bytes(std::ssize(start), json.data(), std::ssize(json));
  tensors_start_ = std::ssize(start) + std::ssize(json);
  try {
    header_ = parse_header(json, size - tensors_start_);
  } catch (const Unsupported& error) {
    refuse(error.what());
  } catch (const Error& error) {
    malformed(error.what());
  }
}

void SafetensorsReader::verify(const std::string& checksum) {
  has_checksum_ = true;
  std::string buffer(size_t{1} << 18, '\0');
  for (StoredTensor& stored : header_.tensors) {
    for (int64_t at = stored.begin; at < stored.end; at += std::ssize(buffer)) {
      const int64_t count = std::min(std::ssize(buffer), stored.end - at);
      read_bytes(tensors_start_ + at, buffer.data(), count);
      stored.crc = crc_of({buffer.data(), static_cast<size_t>(count)}, stored.crc);
    }
  }
  require(checksum_of(header_) == checksum,
          "{} is damaged: it does not match its checksum. If you changed it on purpose, remove "
          "\"{}\" from its metadata",
          name_, checksum_key);
}

Tensor SafetensorsReader::read(const StoredTensor& stored) const {
  Tensor tensor;
  try {
    tensor = empty(stored.shape, stored.type->dtype);
  } catch (const Error& error) {
    refuse(fmt::format("tensor \"{}\": {}; free some memory, or split the file", stored.name,
                       error.what()));
  }
  read_into(stored, tensor);
  return tensor;
}

void SafetensorsReader::read_into(const StoredTensor& stored, const Tensor& target) const {
  if (target.dtype() != stored.type->dtype || !target.is_contiguous()) {
    target.copy_(read(stored));
    return;
  }
  int64_t offset = tensors_start_ + stored.begin;
  const auto read_next = [&](void* bytes, int64_t count) {
    read_bytes(offset, bytes, count);
    offset += count;
  };
  try {
    read_elements(read_next, *stored.type, target);
  } catch (const Unsupported& error) {
    refuse(fmt::format("tensor \"{}\": {}", stored.name, error.what()));
  }
}

void SafetensorsReader::read_bytes(int64_t offset, void* target, int64_t count) const {
  if (input_->seekg(offset).read(static_cast<char*>(target), count)) return;
  if (input_->bad()) refuse("the system could not read it");
  malformed("it ends too soon");
}

void SafetensorsReader::refuse(std::string_view reason) const {
  fail("cannot load {}: {}", name_, reason);
}

void SafetensorsReader::malformed(std::string_view reason) const {
  fail("{} is damaged, or is not a safetensors file: {}", name_, reason);
}

}  // namespace spool::data
