#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace systole {

inline constexpr std::array kCsvSeparators{',', ';', '\t', '|'};

struct CsvRow {
  std::size_t line;
  std::vector<std::string> cells;  ///< Trimmed.
};

struct CsvRecords {
  std::vector<CsvRow> rows;
  std::optional<std::size_t> open_quote;  ///< The line of one that is never closed.
};

/// RFC 4180, but a quote is special only at the start of a cell. Every line of `text` ends in '\n'. Throws
/// InputError, without the place, for more than 4 million cells.
CsvRecords split_csv(std::string_view text, char separator);

/// The number, if `mark` is its decimal mark and anything else between its digits sets off thousands.
std::optional<double> read_number(std::string_view text, char mark);

}  // namespace systole
