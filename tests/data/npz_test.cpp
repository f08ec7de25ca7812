#include <spool/data.hpp>
#include <sstream>

#include "support.hpp"

namespace {

/// The bytes of a .npz in which some text, such as a member's name, is changed throughout.
std::string changed_npz(const TensorDict& tensors,
                        const std::map<std::string, std::string>& changes) {
  const TemporaryFolder folder;
  data::save_npz(folder / "a.npz", tensors);
  std::ostringstream saved;
  saved << data::open_file(folder / "a.npz").rdbuf();
  std::string bytes = saved.str();
  for (const auto& [from, to] : changes) {
    for (size_t at = bytes.find(from); at != std::string::npos; at = bytes.find(from, at + 1))
      bytes.replace(at, from.size(), to);
  }
  return bytes;
}

}  // namespace

TEST_CASE("the arrays of a .npz are read, and its other members are passed over") {
  const TemporaryFolder folder;
  std::string bytes = changed_npz({{"a", ones({2})}, {"b", ones({3})}, {"metas", ones({1})}},
                                  {{"b.npy", "plain"}, {"metas.npy", "meta.json"}});
  bytes[bytes.rfind("\x93NUMPY")] = '{';
  const auto path = folder.write("a.npz", bytes);
  const TensorDict arrays = data::load_npz(path);
  CHECK(arrays.size() == 2);
  CHECK(arrays.at("a").numel() == 2);
  CHECK(arrays.at("plain").numel() == 3);
  CHECK_REFUSED("no array \"meta.json\"", data::load_npz(path, {"meta.json"}));
}

TEST_CASE("a .npz with a damaged array, or with none, is refused") {
  const TemporaryFolder folder;
  const auto load = [&](const std::map<std::string, std::string>& changes) {
    return data::load_npz(folder.write("a.npz", changed_npz({{"a", ones({2})}}, changes)));
  };
  CHECK_REFUSED("a.npy: it is not a .npy", load({{"NUMPY", "numpy"}}));
  CHECK_REFUSED("no .npy arrays", load({{"NUMPY", "numpy"}, {"a.npy", "a.pkl"}}));
}
