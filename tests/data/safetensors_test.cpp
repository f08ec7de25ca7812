#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <spool/data.hpp>
#include <sstream>

#include "support.hpp"

namespace {

data::Safetensors load(const std::string& header, size_t data_bytes) {
  const uint64_t length = header.size();
  std::istringstream bytes(std::string(reinterpret_cast<const char*>(&length), 8) + header +
                           std::string(data_bytes, '\0'));
  return data::load_safetensors(bytes, "test");
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets,
                  const std::string& dtype = "F32") {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": [{}], "data_offsets": [{}]}})", name, dtype,
                     shape, offsets);
}

/// Whether `f` is refused with these words, in a process that may take only 32 MB more.
bool refused_in_little_memory(const std::string& words, const std::function<void()>& f) {
  const pid_t child = fork();
  if (child == 0) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * getpagesize() + (32 << 20);
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
    [&]() noexcept { _exit(failure_to_refuse(f, words).empty() ? 0 : 1); }();
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace

TEST_CASE("every dtype and layout survives a save and a load") {
  const TemporaryFolder folder;
  const TensorDict tensors{{"a \"é\"", leaf({2, 3}).t()},
                           {"b", tensor({true, false, true})},
                           {"c", tensor(INT64_MIN)},
                           {"d", zeros({0, 2})},
                           {"e", tensor({0.1})}};
  data::save_safetensors(folder / "t", tensors, {{"note", "line\nbreak"}});
  const auto [loaded, metadata] = data::load_safetensors(folder / "t");
  CHECK(metadata == data::Metadata{{"note", "line\nbreak"}});
  for (const auto& [name, tensor] : tensors)
    CHECK((equal(loaded.at(name), tensor) && loaded.at(name).dtype() == tensor.dtype()));
}

TEST_CASE("a header that does not describe the file is refused") {
  const auto one = [](const std::string& text, size_t bytes) {
    return load("{" + text + "}", bytes);
  };
  CHECK(one(entry("a", "2", "0, 8"), 8).tensors.at("a").shape() == Dims{2});
  CHECK_REFUSED("describes 8 bytes of tensors, but it holds 7", one(entry("a", "2", "0, 8"), 7));
  CHECK_REFUSED("describes 8 bytes of tensors, but it holds 9", one(entry("a", "2", "0, 8"), 9));
  CHECK_REFUSED("describes 4000000000000 bytes",
                one(entry("a", "1000000000000", "0, 4000000000000"), 0));
  CHECK_REFUSED("does not fill", one(entry("a", "3", "0, 8"), 8));
  CHECK_REFUSED("too many elements", one(entry("a", "4294967296, 4294967296", "0, 0"), 0));
  CHECK_REFUSED("has -2", one(entry("a", "-2", "0, 8"), 8));
  CHECK_REFUSED("starts at byte 4",
                one(entry("a", "2", "0, 8") + "," + entry("b", "1", "4, 8"), 8));
  CHECK_REFUSED("twice", one(entry("a", "1", "0, 4") + "," + entry("a", "1", "0, 4"), 4));
  CHECK_REFUSED("not a string", one(R"("__metadata__": {"a": 1})", 0));
  CHECK_REFUSED("nested too deeply", load(R"({"a": {"b": )" + std::string(100'000, '['), 0));
  CHECK_REFUSED("not a JSON object", load("{", 0));
  const TemporaryFolder folder;
  CHECK_REFUSED("claim a header",
                data::load_safetensors(folder.write("t", "some other kind of file")));
  CHECK_REFUSED("ends too soon", data::load_safetensors(folder.write("t", "")));
}

TEST_CASE("a save that fails leaves the previous file, and nothing else") {
  const TemporaryFolder folder;
  data::save_safetensors(folder / "t", {{"a", ones({2})}});

  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full_disk{1000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full_disk);
  const std::string failure = failure_to_refuse(
      [&] { data::save_safetensors(folder / "t", {{"a", zeros({1000})}}); }, "cannot write");
  setrlimit(RLIMIT_FSIZE, &before);

  CHECK_EQ(failure, "");
  CHECK_REFUSED("not UTF-8", data::save_safetensors(folder / "t", {}, {{"a", "\xFF"}}));
  CHECK_REFUSED("No such file", data::save_safetensors(folder / "missing/t", {}));
  CHECK(ints(data::load_safetensors(folder / "t").tensors.at("a")) == Ints{1, 1});
  CHECK(folder.files() == 1);
}

TEST_CASE("the narrow types that Python writes load by widening") {
  const TensorDict file = reference("dtypes");
  CHECK(file.size() == 18);
  for (const auto& [name, tensor] : file) {
    if (name.ends_with(" widened")) continue;
    CAPTURE(name);
    CHECK(tensor.dtype() == file.at(name + " widened").dtype());
    CHECK_CLOSE(tensor, file.at(name + " widened"), 0);
  }
}

TEST_CASE("a change to any byte of a saved file is refused") {
  const TemporaryFolder folder;
  data::save_safetensors(folder / "t", {{"a", tensor({1.0, 2.0})}, {"b", tensor({true})}},
                         {{"k", "v"}});
  std::ostringstream saved;
  saved << data::open_file(folder / "t").rdbuf();
  // Python's zlib.crc32 of the lines that docs/formats.md describes.
  const size_t key = saved.str().find(R"(spool_crc32":"06ed04ca")");
  REQUIRE(key != std::string::npos);
  for (size_t i = 0; i < saved.str().size(); ++i) {
    if (i >= key && i < key + 11) continue;  // that makes it a file with no checksum
    std::string bytes = saved.str();
    bytes[i] ^= 1;
    std::istringstream input(bytes);
    CHECK_REFUSED("changed", data::load_safetensors(input, "changed"));
  }
}

TEST_CASE("a sound file that cannot be loaded is not called damaged") {
  CHECK_REFUSED(R"(cannot load test: tensor "a" has the dtype "F8_E4M3")",
                load("{" + entry("a", "1", "0, 1", "F8_E4M3") + "}", 1));
  CHECK_REFUSED(R"(cannot load test: tensor "a" has 9 dims)",
                load("{" + entry("a", "1,1,1,1,1,1,1,1,1", "0, 4") + "}", 4));
  std::istringstream zip("PK\3\4 and the rest");
  CHECK_REFUSED("cannot load m.pt: it is a zip archive", data::load_safetensors(zip, "m.pt"));
}

TEST_CASE("a narrow tensor that is read in several pieces comes whole") {
  const TemporaryFolder folder;
  const Tensor flags = rand({3, 50'000}) < 0.5;
  data::save_safetensors(folder / "t", {{"a", flags}});
  CHECK(equal(data::load_safetensors(folder / "t").tensors.at("a"), flags));
}

TEST_CASE("a file with no format gets Hugging Face's, and a load gives the caller's metadata") {
  const TemporaryFolder folder;
  for (const data::Metadata& metadata :
       std::vector<data::Metadata>{{}, {{"format", "pt"}}, {{"format", "own"}}}) {
    data::save_safetensors(folder / "t", {{"a", ones({2})}}, metadata);
    std::ostringstream saved;
    saved << data::open_file(folder / "t").rdbuf();
    const std::string format = metadata.empty() ? "pt" : metadata.at("format");
    CHECK(saved.str().find(R"("format":")" + format) != std::string::npos);
    CHECK(data::load_safetensors(folder / "t").metadata == metadata);
  }
  CHECK(load(R"({"__metadata__": {"format": "own"}})", 0).metadata.at("format") == "own");
  CHECK_REFUSED("reserves", data::save_safetensors(folder / "t", {}, {{"spool_added", "own"}}));
}

TEST_CASE("a header's unknown fields are passed over, whatever they hold") {
  const std::string header = R"({"a": {"x": {"shape": [3], "dtype": 1}, "dtype": "F32", )"
                             R"("shape": [2], "y": [[4]], "data_offsets": [0, 8]}})";
  CHECK(load(header, 8).tensors.at("a").shape() == Dims{2});
  CHECK_REFUSED("has [] in", load("{" + entry("a", "[2]", "0, 8") + "}", 8));
  CHECK_REFUSED("not a JSON object", load("[]", 0));
}

// The sanitizers' allocators abort where malloc would fail.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool malloc_can_fail = false;
#elif defined(__has_feature)
constexpr bool malloc_can_fail =
    !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer);
#else
constexpr bool malloc_can_fail = true;
#endif

TEST_CASE("a huge header is refused by name in little memory" * doctest::skip(!malloc_can_fail)) {
  const TemporaryFolder folder;
  const auto refused = [&](const std::string& words, const std::string& header) {
    const uint64_t length = header.size();
    folder.write("huge", std::string(reinterpret_cast<const char*>(&length), 8) + header);
    return refused_in_little_memory(words, [&] { data::load_safetensors(folder / "huge"); });
  };
  std::string dims = "0";
  for (int i = 1; i < 5'000'000; ++i) dims += ",0";
  CHECK(refused("huge: tensor \"a\" has 5000000 dims", "{" + entry("a", dims, "0, 0") + "}"));
  // It ends badly, so it is refused even where the limit does not bind, as under emulation.
  std::string keys = R"({"__metadata__": {)";
  for (int i = 0; i < 1'000'000; ++i) keys += '"' + std::to_string(i) + R"(":"",)";
  CHECK(refused("huge", keys));
}

TEST_CASE("every float16 widens to its exact value") {
  const std::string header = R"({"x":{"dtype":"F16","shape":[65536],"data_offsets":[0,131072]}})";
  std::string bytes = static_cast<char>(header.size()) + std::string(7, '\0') + header;
  std::vector<double> expected;
  for (int bits = 0; bits < 65536; ++bits) {
    bytes += {static_cast<char>(bits), static_cast<char>(bits >> 8)};
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size =
        std::ldexp(exponent == 0 ? fraction : fraction + 1024, std::max(exponent, 1) - 25);
    if (exponent == 31) size = fraction == 0 ? inf : test::nan;
    expected.push_back(bits >> 15 != 0 ? -size : size);
  }
  const TemporaryFolder folder;
  const Tensor x = data::load_safetensors(folder.write("halves", bytes)).tensors.at("x");
  CHECK_CLOSE(x, tensor(expected, {65536}), 0);
  CHECK(std::signbit(x[0x8000].item()));
}
