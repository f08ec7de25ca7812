#pragma once

#include <filesystem>
#include <iosfwd>
#include <map>
#include <string>

#include "spool/autograd/tensor.hpp"

namespace spool::data {

using Metadata = std::map<std::string, std::string>;

struct Safetensors {
  TensorDict tensors;
  Metadata metadata;

  Tensor at(const std::string& name) const {
    require(tensors.contains(name), "the file has no tensor \"{}\"", name);
    return tensors.at(name);
  }
  /// For `model.load_state_dict(load_safetensors(path))`.
  operator TensorDict() const { return tensors; }
};

/// The longest header that the format allows.
inline constexpr int64_t max_safetensors_header_bytes = 100'000'000;

/// Writes through `write_file`, so there is never a half-written file. It adds a checksum, as the
/// metadata "spool_crc32", and, for Hugging Face's loaders, the "format" "pt" if there is none. A
/// load leaves both out.
void save_safetensors(const std::filesystem::path& path, const TensorDict& tensors,
                      const Metadata& metadata = {});

/// F16 and BF16 widen to Float32, and every integer type to Int64. The whole header is checked
/// against the file's size before any tensor is allocated, and so is the checksum if there is one.
/// That is left out of the metadata returned.
Safetensors load_safetensors(const std::filesystem::path& path);
/// The same from a stream that can seek. `name` is what errors call it.
Safetensors load_safetensors(std::istream& input, const std::string& name);

/// A file whose tensors are read when they are asked for. It checks the file as a load does.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const std::filesystem::path& path);

  const std::map<std::string, Dims>& shapes() const& { return shapes_; }
  void shapes() const&& = delete;  // keep the file in a variable first
  /// The file's own word for it, such as "BF16".
  std::string stored_type(const std::string& name) const;
  /// That tensor's rows from `start` up to `stop`. Threads may not share a file.
  Tensor read(const std::string& name, int64_t start, int64_t stop) const;

 private:
  struct Open;
  std::shared_ptr<const Open> open_;
  std::map<std::string, Dims> shapes_;
};

/// What a file's header says, with no tensor kept. It checks the file as a load does.
struct SafetensorsInfo {
  Metadata metadata;
  /// Whether it has spool's checksum, which other programs drop or make wrong when they save.
  bool has_checksum;
};
SafetensorsInfo safetensors_info(const std::filesystem::path& path);

}  // namespace spool::data
