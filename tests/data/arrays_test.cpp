#include <spool/data.hpp>
#include <sstream>

#include "support.hpp"

namespace {

const std::filesystem::path numpy_file = SPOOL_REFERENCE_DIR "/arrays.npz";

Tensor from_numpy(const std::string& name) { return data::load_npz(numpy_file, {name}).at(name); }

std::string file_from_numpy(const std::string& name) {
  const Ints bytes = ints(from_numpy(name));
  return {bytes.begin(), bytes.end()};
}

std::string bytes_in(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << data::open_file(path).rdbuf();
  return bytes.str();
}

Tensor npy(const std::string& bytes) {
  std::istringstream input(bytes);
  return data::load_npy(input, "a.npy");
}

bool identical(const Tensor& a, const Tensor& b) { return a.dtype() == b.dtype() && equal(a, b); }

}  // namespace

TEST_CASE("NumPy's arrays load in every dtype, order, endianness and version") {
  const Tensor counting = arange(24).view({2, 3, 4});
  for (const std::string code :
       {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}) {
    CAPTURE(code);
    const Tensor expected = counting.to(code == "f8" ? f64 : code[0] == 'f' ? f32 : DType::Int64);
    CHECK(identical(from_numpy("little " + code), expected));
    CHECK(identical(from_numpy("big fortran " + code), expected));
  }
  CHECK(identical(npy(file_from_numpy("version 2")), counting));
  CHECK(identical(npy(file_from_numpy("version 3")), counting));
}

TEST_CASE("a saved .npy has NumPy's own bytes, and a .npz gives back what it took") {
  const TemporaryFolder folder;
  TensorDict tensors{{"file of bools", tensor({true, false})},
                     {"file of a scalar", tensor(-7)},
                     {"file of nothing", zeros({0, 2})},
                     {"file of doubles", arange(24).view({2, 3, 4}).to(f64)}};
  for (const auto& [name, tensor] : tensors) {
    data::save_npy(folder / "a.npy", tensor);
    CHECK(bytes_in(folder / "a.npy") == file_from_numpy(name));
    CHECK(identical(data::load_npy(folder / "a.npy"), tensor));
  }
  tensors["é/turned"] = leaf({2, 3}).t();
  tensors["several pieces"] = arange(70'000) > 66'000;
  for (const bool compress : {false, true}) {
    data::save_npz(folder / "a.npz", tensors, {.compress = compress});
    CHECK((std::filesystem::file_size(folder / "a.npz") < 70'000) == compress);
    const TensorDict loaded = data::load_npz(folder / "a.npz");
    for (const auto& [name, tensor] : tensors) CHECK(identical(loaded.at(name), tensor));
  }
}

TEST_CASE("arrays that spool cannot hold, and damaged ones, are refused") {
  CHECK_REFUSED("arrays.npz: objects.npy: it is an object array", from_numpy("objects"));
  CHECK_REFUSED("dtype \"U1\"", from_numpy("strings"));
  CHECK_REFUSED("dtype \"c16\"", from_numpy("complex"));
  CHECK_REFUSED("structured array", from_numpy("records"));
  CHECK_REFUSED("does not fit in an Int64", from_numpy("too large"));
  CHECK_REFUSED("8 dims", from_numpy("nine dims"));
  CHECK_REFUSED("no array \"absent\"", from_numpy("absent"));
  CHECK_REFUSED("use load_npz", data::load_npy(numpy_file));

  std::string file = file_from_numpy("file of doubles");
  for (size_t size = 0; size < file.size(); size += 7)
    CHECK_REFUSED("cannot load a.npy", npy(file.substr(0, size)));
  file.replace(file.find("(2, 3, 4)"), 20, "(9000000000000,), } ");
  CHECK_REFUSED("F64 [9000000000000], but 192 bytes follow", npy(file));

  const TemporaryFolder folder;
  data::save_npz(folder / "a.npz", {{"a", zeros({100})}});
  const std::string archive = bytes_in(folder / "a.npz");
  const auto load_with = [&](size_t at, char byte) {
    return data::load_npz(folder.write("b.npz", std::string(archive).replace(at, 1, 1, byte)));
  };
  const size_t directory = archive.find("PK\1\2");
  CHECK_REFUSED("CRC", load_with(directory - 1, 1));
  CHECK_REFUSED("claim more bytes than it has", load_with(directory + 23, 1));
  CHECK_REFUSED("claims to hold", load_with(directory + 27, 1));
  CHECK_REFUSED("cut short", data::load_npz(folder.write("b.npz", archive.substr(0, 300))));
}

TEST_CASE("word vectors fill the rows of the words found") {
  data::Vocabulary words({.unknown = "<unk>"});
  words.add_all({"the", ". . .", "7"});
  nn::Embedding embedding(4, 2);
  const auto load = [&](const std::string& text, bool fold_case = false) {
    embedding.weight.detach().fill_(9);
    std::istringstream input(text);
    return data::load_word_vectors(input, "v", words, embedding, {.fold_case = fold_case});
  };
  const std::string glove = "The 1 2\n. . . 3 4\n  0 0\nthe\t-0.5 1e-2 \r\n\n7 5 6\nthe 0 0\n";
  for (const std::string header : {"", "6 2\n"}) {
    CHECK(load(header + glove) == 3);
    CHECK_CLOSE(embedding.weight, tensor({{9.0, 9.0}, {-0.5, 0.01}, {3.0, 4.0}, {5.0, 6.0}}));
  }
  CHECK(load(glove, true) == 3);
  CHECK_CLOSE(embedding.weight[1], tensor({-0.5, 0.01}));  // the very spelling wins
  CHECK(load("The 1 2\nTHE 3 4\n", true) == 1);
  CHECK_CLOSE(embedding.weight[1], tensor({1.0, 2.0}));
  CHECK(embedding.weight.requires_grad());

  CHECK_REFUSED("found a width of 300", load("6 300\n"));
  CHECK_REFUSED("v:1: expected a word and 2 numbers", load("a 1 2 3\n"));
  CHECK_REFUSED("v:2: expected a word and 2 numbers", load("a 1 2\nb 1 2 3\n"));
  CHECK_REFUSED("v:2: expected a word and 2 numbers", load("a 1 2\nb 1"));
  CHECK_REFUSED("v:1: \"0,5\" is not a finite number", load("the 0,5 1\n"));
  CHECK_REFUSED("\"nan\" is not a finite number", load("the nan 1\n"));
  CHECK_REFUSED("holds no vectors", load("\n"));
  CHECK_REFUSED("has 6 vectors, but its first line says 7", load("7 2\n" + glove));
  CHECK_CLOSE(embedding.weight, full({4, 2}, 9.0));
}

TEST_CASE("a vocabulary from counts keeps the commonest tokens") {
  using data::Vocabulary;
  const data::TokenCounts counts{{"b", 2}, {"rare", 1}, {"a", 2}, {"the", 5}, {"<pad>", 3}};
  CHECK(Vocabulary::from_counts(counts, {.min_count = 2}).to_json() ==
        R"(["the","<pad>","a","b"])");
  const Vocabulary few =
      Vocabulary::from_counts(counts, {.unknown = "?", .specials = {"<pad>"}, .max_size = 4});
  CHECK(few.tokens() == std::vector<std::string>{"?", "<pad>", "the", "a"});
  CHECK(few.id("b") == 0);
  CHECK_REFUSED("max_size is 0", Vocabulary::from_counts(counts, {.unknown = "?", .max_size = 0}));
}
