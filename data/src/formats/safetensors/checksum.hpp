#pragma once

#include "formats/safetensors/header.hpp"

namespace spool::data {

/// The metadata that holds a file's checksum.
inline constexpr const char* checksum_key = "spool_crc32";

/// The CRC-32 of `bytes`, when they follow bytes whose CRC-32 is `before`.
uint32_t crc_of(std::string_view bytes, uint32_t before = 0);

/// Of the metadata, and of each tensor's name, type, shape and `crc`; not of how they are laid out.
std::string checksum_of(const Header& header);

}  // namespace spool::data
