#include <algorithm>

#include "files/safetensors_header.hpp"
#include "spool/autograd/creation.hpp"
#include "spool/data/files.hpp"

namespace spool::data {
namespace {

void read_bytes(std::istream& input, void* target, int64_t count) {
  require(static_cast<bool>(input.read(static_cast<char*>(target), count)), "it ends too soon");
}

Tensor read_tensor(std::istream& input, const StoredTensor& stored) {
  Tensor tensor = empty(stored.shape, stored.type->dtype);
  const int64_t bytes = stored.end - stored.begin;
  if (stored.type->widen == nullptr) {
    tensor.write([&](auto values) { read_bytes(input, values.data(), bytes); });
  } else {
    std::string narrow(bytes, '\0');
    read_bytes(input, narrow.data(), bytes);
    stored.type->widen(narrow.data(), tensor);
  }
  return tensor;
}

Safetensors read_all(std::istream& input) {
  const int64_t size = input.seekg(0, std::ios::end).tellg();
  require(size >= 0, "it is a pipe, or something else that cannot seek");
  uint64_t length = 0;
  read_bytes(input.seekg(0), &length, sizeof length);
  const int64_t rest = size - int64_t{sizeof length};
  require(length <= static_cast<uint64_t>(rest),
          "its first bytes claim a header of {} bytes, but only {} follow", length, rest);
  require(length <= max_safetensors_header_bytes, "its header has {} bytes, over the limit of {}",
          length, max_safetensors_header_bytes);
  std::string json(length, '\0');
  read_bytes(input, json.data(), std::ssize(json));

  Header header = parse_header(json, rest - std::ssize(json));
  Safetensors file{{}, std::move(header.metadata)};
  for (const StoredTensor& stored : header.tensors)
    file.tensors.emplace(stored.name, read_tensor(input, stored));
  return file;
}

}  // namespace

void save_safetensors(const std::filesystem::path& path, const TensorDict& tensors,
                      const Metadata& metadata) {
  Header header{{}, metadata};
  std::vector<Tensor> contiguous;
  std::vector<std::string_view> pieces(2);
  int64_t end = 0;
  // Widest elements first, so that every tensor is aligned.
  for (const DType dtype : {DType::Float64, DType::Int64, DType::Float32, DType::Bool}) {
    for (const auto& [name, tensor] : tensors) {
      require(tensor.defined(), "save_safetensors: tensor \"{}\" is undefined", name);
      if (tensor.dtype() != dtype) continue;
      const Tensor& kept = contiguous.emplace_back(tensor.detach().contiguous());
      const int64_t bytes = kept.numel() * element_size(dtype);
      with_element_type(dtype, [&]<class T>(T) {
        pieces.emplace_back(reinterpret_cast<const char*>(kept.values<T>().data()), bytes);
      });
      header.tensors.push_back({name, &stored_type_of(dtype), kept.shape(), end, end + bytes});
      end += bytes;
    }
  }
  const std::string json = format_header(header);
  const uint64_t length = json.size();
  require(length <= max_safetensors_header_bytes,
          "save_safetensors: the header has {} bytes, over the limit of {}", length,
          max_safetensors_header_bytes);
  pieces[0] = {reinterpret_cast<const char*>(&length), sizeof length};
  pieces[1] = json;
  write_file(path, pieces);
}

Safetensors load_safetensors(std::istream& input, const std::string& name) {
  try {
    return read_all(input);
  } catch (const Error& error) {
    fail("{} is damaged, or is not a safetensors file: {}", name, error.what());
  }
}

Safetensors load_safetensors(const std::filesystem::path& path) {
  std::ifstream input = open_file(path);
  return load_safetensors(input, path.string());
}

}  // namespace spool::data
