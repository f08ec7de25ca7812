// Any bytes, as a .npy, a .npz or word vectors, load or are refused with an Error.
#include <sys/mman.h>

#include <cmath>
#include <cstdlib>
#include <spool/data.hpp>
#include <sstream>

namespace {

using namespace spool;

/// It never takes more memory than widening the bytes would.
void as_npy(const std::string& bytes) {
  std::istringstream input(bytes);
  if (data::load_npy(input, "input").numel() > std::ssize(bytes)) std::abort();
}

void as_npz(const std::string& bytes) {
  static const std::string path = fmt::format("/proc/self/fd/{}", memfd_create("input", 0));
  if (!(std::ofstream(path, std::ios::binary) << bytes)) std::abort();
  data::load_npz(path);
}

void as_word_vectors(const std::string& bytes) {
  const data::Vocabulary words = data::Vocabulary::from_json(R"(["the", ". . ."])");
  nn::Embedding embedding(words.size(), 2);
  std::istringstream input(bytes);
  data::load_word_vectors(input, "input", words, embedding, {.fold_case = true});
  for (const float value : embedding.weight.values<float>()) {
    if (!std::isfinite(value)) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  for (const auto load : {as_npy, as_npz, as_word_vectors}) {
    try {
      load({bytes, size});
    } catch (const Error&) {
    }
  }
  return 0;
}
