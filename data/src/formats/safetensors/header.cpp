#include "formats/safetensors/header.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

namespace spool::data {
namespace {

using nlohmann::json;

constexpr const char* metadata_key = "__metadata__";
constexpr const char* format_key = "format";
constexpr const char* added_key = "spool_added";

/// Takes the header's values as the parser meets them. A tree of them would need tens of times the
/// text's memory, and more to be freed, which aborts once memory has run out.
class HeaderEvents final : public json::json_sax_t {
 public:
  explicit HeaderEvents(Header& header) : header_(&header) {}

  bool null() override { return take(nullptr); }
  bool boolean(bool value) override { return take(value); }
  bool number_integer(int64_t value) override { return take(value); }
  bool number_unsigned(uint64_t value) override { return take(value); }
  bool number_float(double value, const std::string& /*text*/) override { return take(value); }
  bool string(std::string& value) override { return take(std::move(value)); }
  bool binary(json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return enter(json::value_t::object); }
  bool start_array(size_t /*size*/) override { return enter(json::value_t::array); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(std::string& text) override {
    if (depth_ == in_header)
      name_ = std::move(text);
    else if (depth_ == in_entry)
      field_ = std::move(text);
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int in_header = 1;
  static constexpr int in_entry = 2;

  /// Counts all of a list, and keeps what fits.
  struct Sizes {
    Dims first;
    size_t count = 0;
  };

  bool enter(json::value_t kind) {
    require(depth_ < 8, "its header is nested too deeply");
    const bool goes_on = take(kind);
    ++depth_;
    return goes_on;
  }

  bool leave() {
    if (--depth_ == in_header && name_ != metadata_key) add_tensor();
    return true;
  }

  /// An object or an array comes here empty, before its contents.
  bool take(json value) {
    if (depth_ == 0) return value.is_object();
    if (name_ == metadata_key) {
      take_metadata(value);
    } else if (depth_ == in_header) {
      require(value.is_object(), "tensor \"{:.200}\" has no \"dtype\"", name_);
      dtype_ = nullptr;
      shape_ = offsets_ = std::nullopt;
    } else if (field_ == "shape" || field_ == "data_offsets") {
      take_size(field_ == "shape" ? shape_ : offsets_, value);
    } else if (field_ == "dtype" && depth_ == in_entry) {
      dtype_ = std::move(value);
    }
    return true;
  }

  void take_metadata(json& value) {
    if (depth_ == in_header) {
      require(value.is_object() || value.is_null(), "its metadata is not a JSON object");
      require(!std::exchange(has_metadata_, true), "its header has metadata twice");
    } else {
      require(value.is_string(), "its metadata \"{:.200}\" is not a string", field_);
      header_->metadata[field_] = std::move(value.get_ref<std::string&>());
    }
  }

  void take_size(std::optional<Sizes>& sizes, const json& value) {
    if (depth_ == in_entry) {
      require(value.is_array(), "tensor \"{:.200}\" has no list \"{}\"", name_, field_);
      sizes = Sizes{};
      return;
    }
    if (!sizes || !value.is_number_unsigned() || value.get<uint64_t>() > INT64_MAX)
      fail("tensor \"{:.200}\" has {:.200} in its \"{}\"", name_, value.dump(), field_);
    if (++sizes->count <= Dims::capacity) sizes->first.push_back(value.get<int64_t>());
  }

  void add_tensor() {
    require(dtype_.is_string(), "tensor \"{:.200}\" has no \"dtype\"", name_);
    const StoredType* type = find_stored_type(dtype_.get_ref<const std::string&>());
    if (type == nullptr) {
      throw Unsupported(
          fmt::format("tensor \"{:.200}\" has the dtype {:.200}, which spool does not load; "
                      "convert it to F32, F16 or BF16",
                      name_, dtype_.dump()));
    }
    require(shape_ && offsets_, "tensor \"{:.200}\" has no list \"{}\"", name_,
            shape_ ? "data_offsets" : "shape");
    if (shape_->count > Dims::capacity) {
      throw Unsupported(
          fmt::format("tensor \"{:.200}\" has {} dims, and spool's have at most {}; reshape it",
                      name_, shape_->count, Dims::capacity));
    }
    const Dims& shape = shape_->first;
    const Dims& offsets = offsets_->first;
    require(offsets.size() == 2 && offsets[1] - offsets[0] == shape.product() * type->bytes,
            "tensor \"{:.200}\" is {} {}, which does not fill its offsets {}", name_, type->name,
            shape, offsets);
    header_->tensors.push_back({name_, type, shape, offsets[0], offsets[1]});
  }

  Header* header_;
  int depth_ = 0;
  bool has_metadata_ = false;
  std::string name_;
  std::string field_;
  json dtype_;
  std::optional<Sizes> shape_;
  std::optional<Sizes> offsets_;
};

}  // namespace

Metadata with_hub_format(Metadata metadata) {
  require(!metadata.contains(added_key), "save_safetensors: spool reserves the metadata {}",
          added_key);
  if (metadata.try_emplace(format_key, "pt").second) metadata[added_key] = format_key;
  return metadata;
}

void erase_hub_format(Metadata& metadata) {
  if (metadata.erase(added_key) > 0) metadata.erase(format_key);
}

Header parse_header(const std::string& json, int64_t data_bytes) {
  Header header;
  HeaderEvents events(header);
  require(nlohmann::json::sax_parse(json, &events), "its header is not a JSON object");
  std::ranges::sort(header.tensors, {}, &StoredTensor::name);
  require(
      std::ranges::adjacent_find(header.tensors, {}, &StoredTensor::name) == header.tensors.end(),
      "its header names a tensor twice");
  std::sort(header.tensors.begin(), header.tensors.end(),
            [](const StoredTensor& a, const StoredTensor& b) {
              return std::pair(a.begin, a.end) < std::pair(b.begin, b.end);
            });
  int64_t end = 0;
  for (const StoredTensor& tensor : header.tensors) {
    require(tensor.begin == end,
            "tensor \"{:.200}\" starts at byte {}, but the one before it ends at {}", tensor.name,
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
