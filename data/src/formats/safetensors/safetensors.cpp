#include "formats/safetensors/checksum.hpp"
#include "formats/safetensors/reader.hpp"
#include "spool/data/files.hpp"

namespace spool::data {

void save_safetensors(const std::filesystem::path& path, const TensorDict& tensors,
                      const Metadata& metadata) {
  Header header{{}, with_hub_format(metadata)};
  std::vector<Tensor> contiguous;
  std::vector<std::string_view> pieces(2);
  int64_t end = 0;
  // Widest elements first, so that every tensor is aligned.
  for (const DType dtype : {DType::Float64, DType::Int64, DType::Float32, DType::Bool}) {
    for (const auto& [name, tensor] : tensors) {
      require(tensor.defined(), "save_safetensors: tensor \"{}\" is undefined", name);
      if (tensor.dtype() != dtype) continue;
      const Tensor& kept = contiguous.emplace_back(tensor.detach().contiguous());
      const int64_t bytes = std::ssize(pieces.emplace_back(element_bytes(kept)));
      header.tensors.push_back(
          {name, &stored_type_of(dtype), kept.shape(), end, end + bytes, crc_of(pieces.back())});
      end += bytes;
    }
  }
  header.metadata[checksum_key] = checksum_of(header);
  const std::string json = format_header(header);
  const uint64_t length = json.size();
  require(length <= max_safetensors_header_bytes,
          "save_safetensors: the header has {} bytes, over the limit of {}", length,
          max_safetensors_header_bytes);
  pieces[0] = {reinterpret_cast<const char*>(&length), sizeof length};
  pieces[1] = json;
  write_file(path, pieces);
}

Safetensors load_safetensors(std::istream& input, const std::string& name) try {
  const SafetensorsReader reader(input, name);
  Safetensors file{{}, reader.header().metadata};
  for (const StoredTensor& stored : reader.header().tensors)
    file.tensors.emplace(stored.name, reader.read(stored));
  return file;
} catch (const std::bad_alloc&) {
  fail_for_memory(name);
}

Safetensors load_safetensors(const std::filesystem::path& path) {
  std::ifstream input = open_file(path);
  return load_safetensors(input, path.string());
}

struct SafetensorsFile::Open {
  explicit Open(const std::filesystem::path& path)
      : input(open_file(path)), reader(input, path.string()) {
    for (const StoredTensor& stored : reader.header().tensors)
      by_name.emplace(stored.name, &stored);
  }
  const StoredTensor& find(const std::string& name) const {
    require(by_name.contains(name), "SafetensorsFile: there is no tensor \"{}\"", name);
    return *by_name.at(name);
  }

  std::ifstream input;
  SafetensorsReader reader;
  std::map<std::string, const StoredTensor*> by_name;
};

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path)
    : open_(std::make_shared<Open>(path)) {
  for (const auto& [name, stored] : open_->by_name) shapes_.emplace(name, stored->shape);
}

std::string SafetensorsFile::stored_type(const std::string& name) const {
  return std::string(open_->find(name).type->name);
}

Tensor SafetensorsFile::read(const std::string& name, int64_t start, int64_t stop) const {
  StoredTensor part = open_->find(name);
  require(!part.shape.empty() && start >= 0 && start <= stop && stop <= part.shape[0],
          "SafetensorsFile: \"{}\" of shape {} has no rows {} to {}", name, part.shape, start,
          stop);
  part.begin += start * part.shape.from(1).product() * part.type->bytes;
  part.shape[0] = stop - start;
  return open_->reader.read(part);
}

SafetensorsInfo safetensors_info(const std::filesystem::path& path) try {
  std::ifstream input = open_file(path);
  const SafetensorsReader reader(input, path.string());
  return {reader.header().metadata, reader.has_checksum()};
} catch (const std::bad_alloc&) {
  fail_for_memory(path.string());
}

}  // namespace spool::data
