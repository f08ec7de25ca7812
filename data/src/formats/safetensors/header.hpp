#pragma once

#include <string>
#include <vector>

#include "formats/elements.hpp"
#include "spool/data/safetensors.hpp"

// A safetensors file is a little-endian 64-bit length, that much JSON, and then the tensors' bytes.
namespace spool::data {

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

/// Hugging Face's loaders refuse metadata with no "format". One that is added for them is marked,
/// so that a load can give back exactly what was saved.
Metadata with_hub_format(Metadata metadata);
void erase_hub_format(Metadata& metadata);

/// Throws unless `json` describes exactly `data_bytes` of tensors.
Header parse_header(const std::string& json, int64_t data_bytes);
std::string format_header(const Header& header);

}  // namespace spool::data
