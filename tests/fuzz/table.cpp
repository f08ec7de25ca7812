// Any bytes are refused with an Error, or give rows of the columns asked for, in UTF-8.
#include <cstdlib>
#include <spool/autograd/error.hpp>
#include <spool/data/table.hpp>
#include <sstream>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  std::istringstream input({bytes, size});
  try {
    spool::data::TableReader table(input, "input", {"name", "language"});
    while (const auto row = table.next()) {
      if (row->size() != 2 || !spool::data::is_utf8((*row)[0] + (*row)[1])) std::abort();
    }
  } catch (const spool::Error&) {
  }
  return 0;
}
