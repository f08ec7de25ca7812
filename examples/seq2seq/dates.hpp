#pragma once

#include <spool/autograd/random.hpp>
#include <string>
#include <vector>

namespace seq2seq {

struct Date {
  /// One of several spellings, such as "3rd of March, 1987".
  std::string written;
  /// "1987-03-03".
  std::string iso;
};

/// Dates from 1900 to 2099, no two of which are the same day.
std::vector<Date> random_dates(int64_t count);

}  // namespace seq2seq
