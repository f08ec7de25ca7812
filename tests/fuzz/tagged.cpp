// Any bytes are refused with an Error, or read so that their tags can be replaced and read again.
#include <cstdlib>
#include <spool/autograd/error.hpp>
#include <spool/data/tagged.hpp>
#include <sstream>

namespace {

using spool::data::TaggedFormat;

std::string retagged(const std::string& text, TaggedFormat& format) {
  std::istringstream input(text);
  spool::data::TaggedReader reader(input, "input", {format});
  format = reader.format();
  std::string output;
  while (const auto sentence = reader.next())
    output += sentence->with_tags(std::vector<std::string>(sentence->words().size(), "X"));
  return output;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  std::string once;
  TaggedFormat format = TaggedFormat::Detect;
  try {
    once = retagged({bytes, size}, format);
  } catch (const spool::Error&) {
    return 0;
  }
  if (retagged(once, format) != once) std::abort();
  return 0;
}
