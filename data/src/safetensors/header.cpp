#include "safetensors/header.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace spool::data {
namespace {

using nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

/// Refuses deep nesting and repeated names, which the parser would take. Its callback could see
/// both, but makes it quadratic in the number of tensors.
json parse_strictly(const std::string& text) {
  size_t names = 0;
  int64_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (text[i] == '\\') ++i;
    if (quoted) continue;
    if (text[i] == '{' || text[i] == '[') require(++depth <= 8, "its header is nested too deeply");
    if (text[i] == '}' || text[i] == ']') --depth;
    if (text[i] == ':' && depth == 1) ++names;
  }
  json header = json::parse(text, nullptr, false);
  require(header.is_object(), "its header is not a JSON object");
  require(header.size() == names, "its header names a tensor twice");
  return header;
}

Dims sizes_in(const std::string& name, const json& entry, const char* field) {
  require(entry.contains(field) && entry[field].is_array(), "tensor \"{}\" has no list \"{}\"",
          name, field);
  Dims sizes;
  for (const json& size : entry[field]) {
    require(size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX,
            "tensor \"{}\" has {} in its \"{}\"", name, size.dump(), field);
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

StoredTensor parse_tensor(const std::string& name, const json& entry) {
  require(entry.is_object() && entry.contains("dtype") && entry["dtype"].is_string(),
          "tensor \"{}\" has no \"dtype\"", name);
  const StoredType* type = find_stored_type(entry["dtype"].get<std::string>());
  if (type == nullptr) {
    throw Unsupported(
        fmt::format("tensor \"{}\" has the dtype {}, which spool does not load; "
                    "convert it to F32, F16 or BF16",
                    name, entry["dtype"].dump()));
  }
  if (entry.contains("shape") && entry["shape"].is_array() &&
      entry["shape"].size() > Dims::capacity) {
    throw Unsupported(
        fmt::format("tensor \"{}\" has {} dims, and spool's have at most {}; reshape it", name,
                    entry["shape"].size(), Dims::capacity));
  }
  const Dims shape = sizes_in(name, entry, "shape");
  const Dims offsets = sizes_in(name, entry, "data_offsets");
  require(offsets.size() == 2 && offsets[1] - offsets[0] == shape.product() * type->bytes,
          "tensor \"{}\" is {} {}, which does not fill its offsets {}", name, type->name, shape,
          offsets);
  return {name, type, shape, offsets[0], offsets[1]};
}

Metadata parse_metadata(const json& entry) {
  require(entry.is_object() || entry.is_null(), "its metadata is not a JSON object");
  Metadata metadata;
  for (const auto& [key, value] : entry.items()) {
    require(value.is_string(), "its metadata \"{}\" is not a string", key);
    metadata.emplace(key, value.get<std::string>());
  }
  return metadata;
}

}  // namespace

Header parse_header(const std::string& json, int64_t data_bytes) {
  Header header;
  const nlohmann::json entries = parse_strictly(json);
  for (const auto& [name, entry] : entries.items()) {
    if (name == metadata_key) {
      header.metadata = parse_metadata(entry);
    } else {
      header.tensors.push_back(parse_tensor(name, entry));
    }
  }
  std::sort(header.tensors.begin(), header.tensors.end(),
            [](const StoredTensor& a, const StoredTensor& b) {
              return std::pair(a.begin, a.end) < std::pair(b.begin, b.end);
            });
  int64_t end = 0;
  for (const StoredTensor& tensor : header.tensors) {
    require(tensor.begin == end,
            "tensor \"{}\" starts at byte {}, but the one before it ends at {}", tensor.name,
            tensor.begin, end);
    end = tensor.end;
  }
  require(end == data_bytes, "its header describes {} bytes of tensors, but it holds {}", end,
          data_bytes);
  return header;
}

std::string format_header(const Header& header) {
  json entries = json::object();
  if (!header.metadata.empty()) entries[metadata_key] = header.metadata;
  for (const StoredTensor& tensor : header.tensors) {
    require(tensor.name != metadata_key, "save_safetensors: the format reserves the name {}",
            metadata_key);
    entries[tensor.name] = {
        {"dtype", tensor.type->name},
        {"shape", std::vector<int64_t>(tensor.shape.begin(), tensor.shape.end())},
        {"data_offsets", {tensor.begin, tensor.end}}};
  }
  try {
    std::string text = entries.dump();
    text.resize((text.size() + 7) / 8 * 8, ' ');  // so that readers can map the tensors in place
    return text;
  } catch (const json::type_error&) {
    fail("save_safetensors: a name or some metadata is not UTF-8");
  }
}

}  // namespace spool::data
