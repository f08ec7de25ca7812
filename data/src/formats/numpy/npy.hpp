#pragma once

#include "formats/elements.hpp"

// A .npy file is a signature, a version, a length, that much of a Python dict, and the elements.
namespace spool::data {

inline constexpr std::string_view npy_signature = "\x93NUMPY";

struct NpyHeader {
  const StoredType* type = nullptr;
  bool big_endian = false;
  bool fortran_order = false;
  Dims shape;
};

NpyHeader parse_npy_header(std::string_view dict);
std::string format_npy_header(DType dtype, const Dims& shape);

/// Reads an array that takes exactly `size` bytes. The caller adds the file's name to errors.
Tensor read_npy(const ReadBytes& read, int64_t size);

/// A tensor as the two pieces of a .npy file.
class NpyBytes {
 public:
  explicit NpyBytes(const Tensor& tensor);

  std::string_view front() const { return front_; }
  std::string_view elements() const { return element_bytes(contiguous_); }

 private:
  Tensor contiguous_;
  std::string front_;
};

}  // namespace spool::data
