#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <systole/config/csv_records.hpp>
#include <vector>

namespace systole {

/// A table as spreadsheets save it: any encoding that read_text_file knows; commas, semicolons, tabs or bars; quoted
/// cells; titles above the header; blank rows, rows that start with #, and the header repeated.
class CsvTable {
 public:
  using Row = CsvRow;

  /// The header is the first row that has all the `required` columns. Columns are named in lower case with underscores:
  /// time_us also finds "Time (µs)". Throws InputError if there is no such row, or a quote is never closed.
  CsvTable(const std::filesystem::path& path, std::span<const std::string> required);

  /// Likewise from text in which every line ends in '\n'. Messages call it `name`.
  CsvTable(std::string name, std::string_view content, std::span<const std::string> required);

  /// What the column with this header is named.
  static std::string column_name(std::string header);

  const std::vector<std::string>& columns() const { return columns_; }
  const std::vector<Row>& rows() const { return rows_; }

  /// Like "table.csv:7".
  std::string place(const Row& row) const;

  /// Throws InputError if the row has cells beyond the header's last, as an unquoted separator leaves.
  void check_width(const Row& row) const;

  /// Empty if the table or the row lacks the column. Throws InputError if two columns have that name.
  std::string_view text(const Row& row, std::string_view column) const;

  /// Nothing for an empty cell. The decimal mark is a point or a comma, and digits may be grouped; where a cell such as
  /// 1,234 could be read both ways, the column's other cells decide. Throws InputError, without the place.
  std::optional<double> number(const Row& row, std::string_view column) const;

 private:
  std::optional<char> decimal_mark(std::string_view column) const;

  std::string path_;
  char separator_ = ',';
  std::vector<std::string> columns_;
  std::vector<Row> rows_;
  mutable std::map<std::string, std::optional<char>, std::less<>> decimal_marks_;
};

}  // namespace systole
