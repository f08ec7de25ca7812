// Entries keep settings and constants as numbers, and only a listing turns them into text.
#include "inspect/attributes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tape/seams.hpp"

namespace spool {
namespace {

constexpr int64_t largest_constant = 4;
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

void Primitive::note(OpName name, Scalar value, const char* word) {
  entry_->attributes.emplace_back(name.text, value, word);
}

void note_constant(Entry& entry, const Tensor& input) {
  const TensorImpl& t = impl(input);
  if (t.numel > largest_constant || t.shape.size() > 1) return;
  with_element_type(t.dtype, [&]<class T>(T) {
    const T* elements = in(input);
    const int64_t step = t.shape.empty() ? 0 : t.strides[0];
    for (int64_t i = 0; i < t.numel; ++i)
      entry.attributes.emplace_back(nullptr, elements[i * step], nullptr, entry.inputs.size() - 1);
  });
}

std::string attributes_of(const Entry& entry) {
  std::string text;
  for (const Attribute *first = entry.attributes.begin(), *last = first;
       first != entry.attributes.end(); first = ++last) {
    if (first->name == nullptr) continue;
    while (last + 1 != entry.attributes.end() && std::string_view(last[1].name) == first->name)
      ++last;
    const std::string values = joined({first, last + 1});
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", first->name,
                        first == last ? values : "[" + values + "]");
  }
  return text;
}

std::string constant_of(const Entry& entry, size_t input) {
  std::vector<Attribute> elements;
  std::copy_if(entry.attributes.begin(), entry.attributes.end(), std::back_inserter(elements),
               [&](const Attribute& a) { return a.name == nullptr && a.input == input; });
  if (elements.empty() || entry.inputs[input].shape.empty()) return joined(elements);
  return "[" + joined(elements) + "]";
}

}  // namespace spool
