#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <systole/report/run_record.hpp>
#include <vector>

namespace systole {

/// The text on one line, behind an apostrophe if a spreadsheet could take it for a formula.
std::string spreadsheet_text(std::string_view text);

/// With nine significant digits.
std::string spreadsheet_number(double value);

/// RFC 4180, but it ends in '\n'.
std::string csv_line(std::span<const std::string> cells);

/// The reverse, for a line that csv_line made.
std::vector<std::string> cells_of_csv_line(std::string_view line);

/// A header, and a row for each step.
void write_steps_csv(std::ostream& out, const RunRecord& run);

}  // namespace systole
