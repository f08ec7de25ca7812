#include "training/settings.hpp"

#include <algorithm>
#include <sstream>

#include "spool/autograd/creation.hpp"

namespace spool {
namespace {

Settings settings_in(const Tensor& stored) {
  Settings settings;
  const std::vector<int64_t> words = stored.to_vector<int64_t>();
  std::istringstream lines({reinterpret_cast<const char*>(words.data()), 8 * words.size()});
  for (std::string key, value; std::getline(lines, key, '=') && std::getline(lines, value);)
    settings[key] = value;
  return settings;
}

}  // namespace

Tensor text_as_tensor(std::string_view text) {
  return tensor(std::vector<unsigned char>(text.begin(), text.end()));
}

std::string text_in(const Tensor& bytes) {
  const auto text = bytes.to_vector<unsigned char>();
  return {text.begin(), text.end()};
}

Tensor settings_as_tensor(const Settings& settings) {
  std::string text;
  for (const auto& [key, value] : settings) text += fmt::format("{}={}\n", key, value);
  std::vector<int64_t> words((text.size() + 7) / 8);
  std::ranges::copy(text, reinterpret_cast<char*>(words.data()));
  return tensor(words);
}

std::string differences_between(Settings saved, Settings now) {
  for (const auto& [key, value] : saved) now.try_emplace(key, "not set");
  std::string differences;
  for (const auto& [key, value] : now) {
    const std::string& before = saved.try_emplace(key, "not set").first->second;
    if (before != value)
      differences +=
          "\n  " + detail::printable(fmt::format("{} was {}, and is now {}", key, before, value));
  }
  return differences;
}

TensorDict under_settings_of(std::string_view owner, const TensorDict& own, TensorDict given) {
  if (const auto saved = given.find("settings"); saved != given.end()) {
    const std::string differences =
        differences_between(settings_in(saved->second), settings_in(own.at("settings")));
    require(differences.empty(),
            "load_state_dict: the {} was saved under other settings. Go back to those, or if you "
            "mean to change them, erase \"settings\" from the state{}",
            owner, detail::Lines{differences});
  }
  given["settings"] = own.at("settings");
  return given;
}

}  // namespace spool
