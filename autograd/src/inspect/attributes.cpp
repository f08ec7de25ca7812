// Entries keep settings and constants as numbers, and only a listing turns them into text.
#include "inspect/attributes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace spool {
namespace {

constexpr size_t longest_list = 8;

std::string text_of(const Attribute& attribute) {
  if (attribute.word != nullptr) return attribute.word;
  return with_element_type(attribute.value.default_dtype(), [&]<class T>(T) {
    if constexpr (std::floating_point<T>) {  // the shortest digits that give the value back
      const auto exact = attribute.value.to<double>();
      const bool fits_float = std::abs(exact) <= std::numeric_limits<float>::max() &&
                              static_cast<float>(exact) == exact;
      return fits_float ? fmt::format("{}", static_cast<float>(exact)) : fmt::format("{}", exact);
    }
    return fmt::format("{}", attribute.value.to<T>());
  });
}

std::string joined(std::span<const Attribute> values) {
  std::string text;
  for (const Attribute& value : values.first(std::min(values.size(), longest_list)))
    text += (text.empty() ? "" : ", ") + text_of(value);
  return values.size() > longest_list ? fmt::format("{}, … {} in all", text, values.size()) : text;
}

}  // namespace

std::vector<Attribute> settings_of(const Entry& entry) {
  struct List final : autograd::Settings {
    void add(const char* name, Scalar value) override { found.push_back({name, value}); }
    void add_word(const char* name, const char* word) override {
      found.push_back({name, {}, word});
    }
    std::vector<Attribute> found;
  } list;
  if (entry.op) entry.op->settings(list);
  return list.found;
}

std::string attributes_of(const Entry& entry) {
  const std::vector<Attribute> settings = settings_of(entry);
  std::string text;
  for (auto first = settings.begin(), end = first; first != settings.end(); first = end) {
    while (end != settings.end() && end->name == first->name) ++end;
    const std::string values = joined({first, end});
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", first->name,
                        end - first == 1 ? values : "[" + values + "]");
  }
  return text;
}

std::string constant_of(const Input& input) {
  std::vector<Attribute> elements;
  with_element_type(input.dtype, [&]<class T>(T element) {
    for (size_t i = 0; i < input.constant_size; ++i) {
      std::memcpy(&element, &input.constant[i * sizeof(T)], sizeof(T));
      elements.push_back({{}, element});
    }
  });
  return elements.empty() || input.shape.empty() ? joined(elements) : "[" + joined(elements) + "]";
}

}  // namespace spool
