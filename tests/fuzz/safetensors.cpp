// Any bytes load or are refused with an Error, and never take more memory than widening them would.
#include <cstdlib>
#include <spool/autograd/runtime.hpp>
#include <spool/data/safetensors.hpp>
#include <sstream>

namespace {

void load(const std::string& bytes) {
  std::istringstream input(bytes);
  try {
    const spool::data::Safetensors file = spool::data::load_safetensors(input, "input");
    if (spool::memory_in_use() > 8 * std::ssize(bytes)) std::abort();
  } catch (const spool::Error&) {
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  const std::string text(bytes, size);
  load(text);
  // Mutations seldom keep the length in front right, so the first line is also tried as the header.
  const uint64_t length = std::min(text.find('\n'), size);
  load(std::string(reinterpret_cast<const char*>(&length), sizeof length) + text);
  return 0;
}
