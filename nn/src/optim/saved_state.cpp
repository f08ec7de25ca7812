#include "optim/saved_state.hpp"

#include <algorithm>

#include "spool/autograd/creation.hpp"
#include "spool/autograd/warning.hpp"

namespace spool::optim {
namespace {

std::string saved_name(const TensorDict& state, size_t parameter) {
  const auto found = state.find(state_key(parameter, "name"));
  if (found == state.end()) return "";
  const auto bytes = found->second.to_vector<unsigned char>();
  return {bytes.begin(), bytes.end()};
}

/// Each parameter's place in `state`: the first with its name, or else the first that is left over.
std::vector<size_t> saved_places(const std::vector<std::string>& names, const TensorDict& state) {
  const size_t count = names.size();
  std::multimap<std::string, size_t> by_name;
  for (size_t place = 0; place < count; ++place) {
    if (std::string name = saved_name(state, place); !name.empty())
      by_name.emplace(std::move(name), place);
  }
  std::vector<size_t> places(count, count);
  std::vector<bool> taken(count);
  for (size_t i = 0; i < count; ++i) {
    const auto [first, last] = by_name.equal_range(names[i]);
    if (first == last) continue;
    places[i] = first->second;
    taken[places[i]] = true;
    by_name.erase(first);
  }
  std::string guess;
  for (size_t i = 0, place = 0; i < count; ++i) {
    if (places[i] != count) continue;
    while (taken[place]) ++place;
    places[i] = place++;
    const std::string other = saved_name(state, places[i]);
    if (guess.empty() && !names[i].empty() && !other.empty())
      guess = fmt::format(R"("{}" gets the state of "{}")", names[i], other);
  }
  if (!guess.empty()) {
    warn_once(
        "load_state_dict: some of the optimizer's parameters were saved under other names, "
        "so they go by their order: " +
        guess);
  }
  return places;
}

}  // namespace

std::string state_key(size_t parameter, std::string_view field) {
  return fmt::format("state.{}.{}", parameter, field);
}

Tensor name_as_tensor(const std::string& name) {
  return tensor(std::vector<unsigned char>(name.begin(), name.end()));
}

TensorDict in_order_of(const std::vector<std::string>& names, const TensorDict& state) {
  const std::vector<size_t> places = saved_places(names, state);
  TensorDict rest = state;
  TensorDict ordered;
  for (size_t i = 0; i < names.size(); ++i) {
    rest.erase(state_key(places[i], "name"));
    if (!names[i].empty()) ordered[state_key(i, "name")] = name_as_tensor(names[i]);
    const std::string prefix = state_key(places[i], "");
    for (auto entry = rest.lower_bound(prefix);
         entry != rest.end() && entry->first.starts_with(prefix); entry = rest.erase(entry))
      ordered[state_key(i, entry->first.substr(prefix.size()))] = entry->second;
  }
  ordered.merge(rest);
  return ordered;
}

}  // namespace spool::optim
