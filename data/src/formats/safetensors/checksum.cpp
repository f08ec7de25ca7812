#include "formats/safetensors/checksum.hpp"

#include <zlib.h>

namespace spool::data {

uint32_t crc_of(std::string_view bytes, uint32_t before) {
  if (bytes.empty()) return before;  // zlib takes a null pointer as a call to start again
  return static_cast<uint32_t>(
      crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string checksum_of(const Header& header) {
  uint32_t crc = 0;
  for (const auto& [key, value] : header.metadata) {
    // Readers check the version themselves, and say more of it than "damaged".
    if (key != checksum_key && key != "format_version")
      crc = crc_of(fmt::format("{} {}\n", key, value), crc);
  }
  std::map<std::string_view, const StoredTensor*> by_name;
  for (const StoredTensor& tensor : header.tensors) by_name.emplace(tensor.name, &tensor);
  for (const auto& [name, tensor] : by_name) {
    crc = crc_of(
        fmt::format("{} {} {} {:08x}\n", name, tensor->type->name, tensor->shape, tensor->crc),
        crc);
  }
  return fmt::format("{:08x}", crc);
}

}  // namespace spool::data
