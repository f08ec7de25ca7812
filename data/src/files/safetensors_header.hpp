#pragma once

#include <string_view>
#include <vector>

#include "spool/data/safetensors.hpp"

// A safetensors file is a little-endian 64-bit length, that much JSON, and then the tensors' bytes.
namespace spool::data {

/// Something in a file that is valid, but that spool cannot load.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// One of the format's element types.
struct StoredType {
  std::string_view name;
  int64_t bytes;
  DType dtype;
  /// Converts stored elements to `dtype`. Null if they are that already.
  void (*widen)(const char* stored, const Tensor& tensor);
};

/// Null if spool cannot load that type.
const StoredType* find_stored_type(std::string_view name);
const StoredType& stored_type_of(DType dtype);

struct StoredTensor {
  std::string name;
  const StoredType* type;
  Dims shape;
  int64_t begin;
  int64_t end;
  /// The CRC-32 of its bytes, once they have been seen.
  uint32_t crc = 0;
};

struct Header {
  /// In the order of their bytes, which have no gaps or overlaps.
  std::vector<StoredTensor> tensors;
  Metadata metadata;
};

/// Throws unless `json` describes exactly `data_bytes` of tensors.
Header parse_header(const std::string& json, int64_t data_bytes);
std::string format_header(const Header& header);

}  // namespace spool::data
