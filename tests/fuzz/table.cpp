// Any bytes, gzipped or not, are refused with an Error, or give rows of the columns asked for, in
// UTF-8.
#include <cstdlib>
#include <spool/autograd/error.hpp>
#include <spool/data/table.hpp>
#include <sstream>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  std::istringstream input({bytes, size});
  // The size picks the options, so that a seed is a plain file.
  const bool header = size % 2 == 0;
  try {
    spool::data::TableReader table(input, "input",
                                   {header ? "name" : "2", header ? "language" : "1"},
                                   {.header = header, .quotes = size % 3 != 0});
    while (const auto row = table.next()) {
      if (row->size() != 2 || !spool::data::is_utf8((*row)[0] + (*row)[1])) std::abort();
    }
  } catch (const spool::Error&) {
  }
  return 0;
}
