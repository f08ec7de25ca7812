#pragma once

#include <functional>
#include <string_view>

#include "spool/autograd/tensor.hpp"

// A tensor's elements as files hold them. The types go by their names in safetensors.
namespace spool::data {

/// Something in a file that is valid, but that spool cannot load.
class Unsupported : public Error {
 public:
  using Error::Error;
};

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

/// Fills `target` with the next `count` bytes, or throws.
using ReadBytes = std::function<void(void* target, int64_t count)>;

/// Fills a contiguous tensor of `type.dtype` in pieces, so that no second copy of the whole is
/// made.
void read_elements(const ReadBytes& read, const StoredType& type, const Tensor& target);

/// They last as long as the tensor does.
std::string_view element_bytes(const Tensor& contiguous);

}  // namespace spool::data
