#pragma once

#include "formats/safetensors/header.hpp"

namespace spool::data {

/// For a std::bad_alloc, once what was read has been freed.
[[noreturn]] void fail_for_memory(const std::string& name);

/// A safetensors file whose tensors are read one at a time. Every error names the file.
class SafetensorsReader {
 public:
  /// Checks the header, and the checksum if there is one. It borrows the stream.
  SafetensorsReader(std::istream& input, const std::string& name);

  /// Its metadata is as it was given to the save.
  const Header& header() const { return header_; }
  bool has_checksum() const { return has_checksum_; }

  Tensor read(const StoredTensor& stored) const;
  /// Overwrites a tensor of the same shape.
  void read_into(const StoredTensor& stored, const Tensor& target) const;

 private:
  void read_header();
  void verify(const std::string& checksum);
  void read_bytes(int64_t offset, void* target, int64_t count) const;
  [[noreturn]] void refuse(std::string_view reason) const;
  [[noreturn]] void malformed(std::string_view reason) const;

  std::istream* input_;
  std::string name_;
  Header header_;
  int64_t tensors_start_ = 0;
  bool has_checksum_ = false;
};

}  // namespace spool::data
