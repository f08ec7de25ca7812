#include "seq2seq/dates.hpp"

#include <chrono>
#include <spool/autograd.hpp>

namespace seq2seq {
namespace {

using namespace std::chrono;

constexpr std::array<std::string_view, 12> month_names{
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
constexpr std::array weekday_names{"Sunday",   "Monday", "Tuesday", "Wednesday",
                                   "Thursday", "Friday", "Saturday"};

/// They take the year, month, day, month's name, day's suffix and weekday.
constexpr std::array spellings{"{3} {2}, {0}",        "{2} {3} {0}",       "{2}{4} of {3}, {0}",
                               "{5}, {3} {2}{4} {0}", "{2:02}-{3:.3}-{0}", "{5:.3} {2} {3:.3} {0}",
                               "{1}/{2}/{0}",         "{2:02}.{1:02}.{0}", "{0} {3:.3} {2}"};

const char* suffix(unsigned day) {
  return day % 10 > 3 || day / 10 == 1 ? "th" : std::array{"th", "st", "nd", "rd"}[day % 10];
}

Date spell(sys_days when) {
  const year_month_day date(when);
  const auto y = static_cast<int>(date.year());
  const auto m = static_cast<unsigned>(date.month());
  const auto d = static_cast<unsigned>(date.day());
  const char* spelling = spellings[spool::current_generator().below(spellings.size())];
  return {fmt::format(fmt::runtime(spelling), y, m, d, month_names[m - 1], suffix(d),
                      weekday_names[weekday(when).c_encoding()]),
          fmt::format("{}-{:02}-{:02}", y, m, d)};
}

}  // namespace

std::vector<Date> random_dates(int64_t count) {
  constexpr sys_days first = 1900y / January / 1;
  constexpr sys_days end = 2100y / January / 1;
  std::vector<Date> dates;
  for (const int64_t day :
       slice(spool::randperm((end - first).count()), 0, 0, count).values<int64_t>())
    dates.push_back(spell(first + days(day)));
  return dates;
}

}  // namespace seq2seq
