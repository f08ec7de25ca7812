#include <algorithm>
#include <charconv>
#include <optional>

#include "formats/numpy/npy.hpp"

namespace spool::data {
namespace {

/// Reads the few Python literals that a header holds.
class PythonLiterals {
 public:
  explicit PythonLiterals(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { check(take(token), token); }

  void expect_end() {
    skip_spaces();
    check(rest_.empty(), "its end");
  }

  /// Calls `read_item` up to `close`. The last item may have a comma too.
  void items(std::string_view open, std::string_view close,
             const std::function<void()>& read_item) {
    expect(open);
    while (!take(close)) {
      read_item();
      if (!take(",")) return expect(close);
    }
  }

  std::string_view string() {
    const bool single = take("'");
    check(single || take("\""), "a string");
    const size_t end = rest_.find(single ? '\'' : '"');
    check(end != std::string_view::npos, "a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    const bool value = take("True");
    check(value || take("False"), "True or False");
    return value;
  }

  Dims shape() {
    Dims sizes;
    items("(", ")", [&] {
      require(sizes.size() < Dims::capacity, "it has more than spool's {} dims; reshape it",
              Dims::capacity);
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      check(error == std::errc() && size >= 0, "a size");
      rest_.remove_prefix(end - rest_.data());
      take("L");  // as Python 2 wrote it
      sizes.push_back(size);
    });
    return sizes;
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size()));
  }

  void check(bool found, std::string_view expected) const {
    require(found, "its header is damaged: expected {} at {:?}", expected, rest_.substr(0, 20));
  }

  std::string_view rest_;
};

/// `code` is a kind and a size in bytes, such as "f4".
const StoredType& numpy_type(std::string_view code) {
  require(!code.starts_with('O'),
          "it is an object array, which is a pickle; save ragged sequences end to end, with their "
          "lengths");
  const StoredType* type = code == "b1" ? find_stored_type("BOOL") : nullptr;
  if (code.size() == 2 && std::string_view("fiu").find(code[0]) != std::string_view::npos) {
    const char kind = static_cast<char>(code[0] - 'a' + 'A');
    type = find_stored_type(fmt::format("{}{}", kind, 8 * (code[1] - '0')));
  }
  require(type != nullptr,
          "it has the dtype {:?}, and spool loads only bools, integers and floats of up to 64 "
          "bits; convert it with astype",
          code);
  return *type;
}

}  // namespace

NpyHeader parse_npy_header(std::string_view dict) {
  PythonLiterals literals(dict);
  std::string_view descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
  literals.items("{", "}", [&] {
    const std::string_view key = literals.string();
    literals.expect(":");
    if (key == "descr") {
      require(!literals.take("["), "it is a structured array; save each field as its own array");
      descr = literals.string();
    } else if (key == "fortran_order") {
      fortran_order = literals.boolean();
    } else {
      require(key == "shape", "its header is damaged: it has the key {:?}", key);
      shape = literals.shape();
    }
  });
  literals.expect_end();
  require(!descr.empty() && fortran_order && shape,
          "its header is damaged: it lacks descr, fortran_order or shape");
  const bool has_order = descr.find_first_of("<>|=") == 0;
  return {&numpy_type(descr.substr(has_order ? 1 : 0)), descr[0] == '>', *fortran_order, *shape};
}

std::string format_npy_header(DType dtype, const Dims& shape) {
  const char* kind = dtype == DType::Bool ? "|b" : is_floating(dtype) ? "<f" : "<i";
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  if (shape.size() == 1) sizes += ',';
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}", kind,
                     element_size(dtype), sizes);
}

}  // namespace spool::data
