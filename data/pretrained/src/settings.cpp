#include "settings.hpp"

#include <algorithm>

#include "spool/data/files.hpp"

namespace spool::data {
namespace {

using Json = nlohmann::json;

/// nlohmann's destructor allocates unless the value is empty, and so aborts when memory is short.
void dismantle(Json& value) {
  if (!value.is_structured()) return;
  for (Json& part : value) dismantle(part);
  value.clear();
}

/// Builds within the limits, and in place, so that its caller can dismantle a half-built value.
class JsonBuilder : public Json::json_sax_t {
 public:
  explicit JsonBuilder(Settings& file) : file_(file), next_(&file.root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return add(Json::object()); }
  bool start_array(size_t /*size*/) override { return add(Json::array()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool key(std::string& name) override {
    next_ = &(*open_.back())[name];
    dismantle(*next_);  // of a key that comes twice, the last counts
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    fail("{}: {}", file_.name, std::string_view(error.what()).substr(0, 300));
  }

 private:
  bool add(Json value) {
    require(!open_.empty() || value.is_object(), "{}: expected a JSON object", file_.name);
    require(open_.size() < 32, "{}: the JSON nests deeper than 32 levels", file_.name);
    require(++count_ <= max_settings_values, "{}: the JSON has more than {} values", file_.name,
            max_settings_values);
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    if (next_->is_structured()) open_.push_back(next_);
    return true;
  }

  Settings& file_;
  Json* next_;
  std::vector<Json*> open_;
  int64_t count_ = 0;
};

}  // namespace

void fail_for_memory(const std::filesystem::path& path) {
  fail("{}: there is not enough memory to read it. Check that it is the right file, or allow more",
       path.string());
}

std::string read_settings_file(const std::filesystem::path& path) try {
  std::ifstream input = open_file(path);
  const bool is_vocabulary =
      path.stem() == "tokenizer" || path.stem() == "vocab" || path.stem() == "merges";
  const uintmax_t limit = is_vocabulary ? max_vocabulary_bytes : max_settings_bytes;
  require(std::filesystem::is_regular_file(path) && std::filesystem::file_size(path) <= limit,
          "{}: expected a regular file of at most {} bytes", path.string(), limit);
  std::string bytes(std::filesystem::file_size(path), '\0');
  require(input.read(bytes.data(), std::ssize(bytes)).good(), "cannot read {}", path.string());
  return bytes;
} catch (const std::bad_alloc&) {
  fail_for_memory(path);
}

Settings::Settings(const std::filesystem::path& path)
    : Settings(path, std::filesystem::exists(path) ? read_settings_file(path) : "{}") {}

Settings::Settings(const std::filesystem::path& path, std::string_view bytes)
    : name(path.string()) {
  try {
    JsonBuilder builder(*this);
    Json::sax_parse(bytes, &builder);
  } catch (const std::bad_alloc&) {
    dismantle(root);
    fail_for_memory(path);
  } catch (...) {
    dismantle(root);
    throw;
  }
}

Settings::~Settings() { dismantle(root); }

std::string Settings::text() const {
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

const nlohmann::json& Settings::operator[](const std::string& pointer) const {
  static const nlohmann::json none;
  const nlohmann::json::json_pointer place("/" + pointer);
  return root.contains(place) ? root[place] : none;
}

void Settings::allow_only(const std::string& pointer,
                          std::initializer_list<nlohmann::json> values) const {
  const nlohmann::json& value = (*this)[pointer];
  if (value.is_null() || std::ranges::find(values, value) != values.end()) return;
  fail("{}: \"{}\" is {}, which spool does not support. It supports {}", name, pointer,
       value.dump().substr(0, 100), nlohmann::json(std::vector(values)).dump());
}

}  // namespace spool::data
