#include "formats/numpy/npy.hpp"

#include <algorithm>

#include "spool/autograd/creation.hpp"
#include "spool/data/files.hpp"
#include "spool/data/numpy.hpp"

namespace spool::data {
namespace {

constexpr uint32_t max_npy_header_bytes = 10'000;  // NumPy's own limit

/// Reads up to the elements, and takes what it read from `left`.
NpyHeader read_npy_header(const ReadBytes& read, int64_t& left) {
  const auto take = [&](void* target, int64_t count) {
    require(count <= left, "it ends inside its header");
    read(target, count);
    left -= count;
  };
  std::string start(npy_signature.size(), '\0');
  take(start.data(), std::ssize(start));
  require(!start.starts_with("PK"), "it is a zip archive; use load_npz");
  require(start == npy_signature, "it is not a .npy file");
  std::array<uint8_t, 2> version{};
  take(version.data(), 2);
  require(version[0] >= 1 && version[0] <= 3 && version[1] == 0,
          "it has version {}.{} of the format, and spool reads 1.0, 2.0 and 3.0", version[0],
          version[1]);
  uint32_t length = 0;
  take(&length, version[0] == 1 ? 2 : 4);
  require(length <= max_npy_header_bytes, "its header has {} bytes, over the limit of {}", length,
          max_npy_header_bytes);
  std::string dict(length, '\0');
  take(dict.data(), length);
  return parse_npy_header(dict);
}

Tensor from_fortran_order(const Tensor& flat, const Dims& shape) {
  Dims reversed_shape;
  Dims reversed_dims;
  for (int64_t dim = std::ssize(shape) - 1; dim >= 0; --dim) {
    reversed_shape.push_back(shape[dim]);
    reversed_dims.push_back(dim);
  }
  return flat.view(reversed_shape).permute(reversed_dims).contiguous();
}

}  // namespace

Tensor read_npy(const ReadBytes& read, int64_t size) {
  const NpyHeader header = read_npy_header(read, size);
  const int64_t count = header.shape.product();
  require(size % header.type->bytes == 0 && size / header.type->bytes == count,
          "its header describes {} {}, but {} bytes follow", header.type->name, header.shape, size);
  const Tensor flat = empty({count}, header.type->dtype);
  const auto read_little_endian = [&, width = header.type->bytes](void* target, int64_t bytes) {
    read(target, bytes);
    char* const first = static_cast<char*>(target);
    for (int64_t at = 0; header.big_endian && at < bytes; at += width)
      std::reverse(first + at, first + at + width);
  };
  read_elements(read_little_endian, *header.type, flat);
  return header.fortran_order ? from_fortran_order(flat, header.shape) : flat.view(header.shape);
}

NpyBytes::NpyBytes(const Tensor& tensor) : contiguous_(tensor.detach().contiguous()) {
  constexpr size_t before_dict = npy_signature.size() + 4;
  constexpr size_t alignment = 64;  // so that readers can map the elements in place
  std::string dict = format_npy_header(tensor.dtype(), tensor.shape());
  dict.append(alignment - 1 - (before_dict + dict.size()) % alignment, ' ') += '\n';
  front_ = npy_signature;
  front_ += {1, 0, static_cast<char>(dict.size() % 256), static_cast<char>(dict.size() / 256)};
  front_ += dict;
}

Tensor load_npy(std::istream& input, const std::string& name) try {
  const int64_t size = input.seekg(0, std::ios::end).tellg();
  require(size >= 0, "it is a pipe, or something else that cannot seek; copy it to a file");
  input.seekg(0);
  const auto read = [&](void* target, int64_t count) {
    require(input.read(static_cast<char*>(target), count).good(), "the system could not read it");
  };
  return read_npy(read, size);
} catch (const Error& error) {
  fail("cannot load {}: {}", name, error.what());
} catch (const std::bad_alloc&) {
  fail("cannot load {}: it does not fit in memory; free some, or split the array", name);
}

Tensor load_npy(const std::filesystem::path& path) {
  std::ifstream input = open_file(path);
  return load_npy(input, path.string());
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  require(tensor.defined(), "save_npy: the tensor is undefined");
  const NpyBytes bytes(tensor);
  write_file(path, {bytes.front(), bytes.elements()});
}

}  // namespace spool::data
