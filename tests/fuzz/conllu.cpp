// Any bytes are refused with an Error, or read so that their tags can be replaced and read again.
#include <cstdlib>
#include <spool/autograd/error.hpp>
#include <spool/data/conllu.hpp>
#include <sstream>

namespace {

std::string retagged(const std::string& text) {
  std::istringstream input(text);
  spool::data::ConlluReader reader(input, "input");
  std::string output;
  while (const auto sentence = reader.next())
    output += sentence->with_upos(std::vector<std::string>(sentence->words().size(), "X"));
  return output;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  std::string once;
  try {
    once = retagged({bytes, size});
  } catch (const spool::Error&) {
    return 0;
  }
  if (retagged(once) != once) std::abort();
  return 0;
}
