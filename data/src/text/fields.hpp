#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// How a line of tagged text parts into fields.
namespace spool::data {

std::vector<std::string_view> separated(std::string_view text, char separator);

/// At tabs if the line has any before its last field, and else at runs of spaces. Fields between
/// tabs may be empty, and have no spaces at their ends.
std::vector<std::string_view> columns_of(std::string_view line);

/// Whether it is all digits, and not empty.
bool is_number(std::string_view text);

/// The index of the column that a user has chosen with `option`. Throws if there is no such column.
std::optional<size_t> chosen_column(std::optional<int64_t> number, const std::string& option,
                                    size_t fields, const std::string& place);

}  // namespace spool::data
