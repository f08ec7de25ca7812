#include <fmt/format.h>

#include <cmath>
#include <ostream>

#include "tensor/raw.hpp"

namespace spool {
namespace {

/// A tensor with more elements than this shows only both ends of each dim.
constexpr int64_t most_shown = 1000;
constexpr int64_t shown_at_each_end = 3;

class Printer {
 public:
  Printer(const TensorImpl& tensor, std::string_view element_format)
      : tensor_(tensor), format_(element_format) {}

  std::string print(size_t indent) {
    nested(0, 0, indent);  // finds the widest element
    return nested(0, 0, indent);
  }

 private:
  std::string element(int64_t offset) const {
    return with_element_type(tensor_.dtype, [&]<class T>(T) {
      const T value = static_cast<const T*>(kernels::In{tensor_.data})[offset];
      if (!format_.empty())
        return fmt::format(fmt::runtime(fmt::format("{{:{}}}", format_)), value);
      if constexpr (std::floating_point<T>) {
        const double size = std::abs(value);
        return size == 0 || (size >= 1e-3 && size < 1e6) ? fmt::format("{:.4f}", value)
                                                         : fmt::format("{:.4e}", value);
      }
      return fmt::format("{}", value);
    });
  }

  std::string nested(size_t dim, int64_t offset, size_t indent) {
    const size_t rank = tensor_.shape.size();
    if (dim == rank) {
      const std::string text = element(offset);
      width_ = std::max(width_, text.size());
      return fmt::format("{:>{}}", text, width_);
    }
    const std::string separator = dim + 1 == rank ? ", "
                                                  : "," + std::string(rank - dim - 1, '\n') +
                                                        std::string(indent + dim + 1, ' ');
    const int64_t size = tensor_.shape[dim];
    std::string text = "[";
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text += separator;
      if (tensor_.numel > most_shown && i == shown_at_each_end && size > 2 * shown_at_each_end) {
        text += "..." + separator;
        i = size - shown_at_each_end;
      }
      text += nested(dim + 1, offset + i * tensor_.strides[dim], indent);
    }
    return text + "]";
  }

  const TensorImpl& tensor_;
  std::string_view format_;
  size_t width_ = 1;
};

}  // namespace

std::string to_string(const Tensor& tensor, std::string_view element_format) {
  if (!tensor.defined()) return "tensor(undefined)";
  const TensorImpl& t = impl(tensor);
  std::string text = "tensor(";
  text += t.numel == 0 ? "[]" : Printer(t, element_format).print(text.size());
  if (t.numel == 0 || t.numel > most_shown) text += fmt::format(", shape={}", t.shape);
  if (t.dtype == DType::Float64 || (t.numel == 0 && t.dtype != DType::Float32))
    text += fmt::format(", dtype={}", t.dtype);
  return text + (t.requires_grad ? ", requires_grad=true)" : ")");
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << to_string(tensor);
}

std::ostream& operator<<(std::ostream& out, const Dims& dims) { return out << to_string(dims); }
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace spool
