#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/csv_table.hpp>
#include <systole/config/text_file.hpp>

namespace systole {
namespace {

std::vector<std::string> column_names(const CsvTable::Row& row) {
  std::vector<std::string> names(row.cells.size());
  std::ranges::transform(row.cells, names.begin(), CsvTable::column_name);
  return names;
}

}  // namespace

std::string CsvTable::column_name(std::string header) {
  for (const std::string_view micro : {"µ", "μ"}) {
    if (const std::size_t at = header.find(micro); at != std::string::npos) {
      header.replace(at, micro.size(), 1, 'u');
    }
  }
  std::string name;
  for (const char c : lower_case(header)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  return name.substr(0, name.find_last_not_of('_') + 1);
}

CsvTable::CsvTable(const std::filesystem::path& path, std::span<const std::string> required)
    : CsvTable(path.string(), read_text_file(path, 64_MiB), required) {}

CsvTable::CsvTable(std::string name, std::string_view content, std::span<const std::string> required)
    : path_(std::move(name)) {
  std::vector<std::string> fewest_missing(required.begin(), required.end());
  std::size_t nearest_line = 0;
  for (const char separator : kCsvSeparators) {
    CsvRecords records = in_context(path_, [&] { return split_csv(content, separator); });
    for (auto header = records.rows.begin(); header != records.rows.end(); ++header) {
      columns_ = column_names(*header);
      std::vector<std::string> missing(required.begin(), required.end());
      std::erase_if(missing, [&](const std::string& column) { return std::ranges::count(columns_, column) > 0; });
      if (missing.empty()) {
        if (records.open_quote) {
          throw InputError(fmt::format("{}:{}: a quote is never closed", path_, *records.open_quote));
        }
        separator_ = separator;
        std::copy_if(header + 1, records.rows.end(), std::back_inserter(rows_), [&](const Row& row) {
          return !std::ranges::all_of(row.cells, &std::string::empty) && !row.cells[0].starts_with('#') &&
                 column_names(row) != columns_;
        });
        return;
      }
      if (missing.size() < fewest_missing.size()) {
        fewest_missing = missing;
        nearest_line = header->line;
      }
    }
  }
  const std::string needed = list_of(required, " and ");
  throw InputError(nearest_line == 0 ? fmt::format("{}: no row is a header with the columns {}", path_, needed)
                                     : fmt::format("{}:{}: the header lacks {}; it needs {}", path_, nearest_line,
                                                   list_of(fewest_missing, " and "), needed));
}

std::string CsvTable::place(const Row& row) const { return fmt::format("{}:{}", path_, row.line); }

void CsvTable::check_width(const Row& row) const {
  for (std::size_t i = columns_.size(); i < row.cells.size(); ++i) {
    if (!row.cells[i].empty()) {
      throw InputError(
          fmt::format("the row has {} cells, but the header has {}; put quotes round a cell that holds a '{}'",
                      row.cells.size(), columns_.size(), separator_));
    }
  }
}

std::string_view CsvTable::text(const Row& row, std::string_view column) const {
  if (std::ranges::count(columns_, column) > 1) {
    throw InputError(fmt::format("two columns are named {}; rename one", column));
  }
  const auto index = static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
  return index < std::min(columns_.size(), row.cells.size()) ? row.cells[index] : std::string_view{};
}

std::optional<char> CsvTable::decimal_mark(std::string_view column) const {
  if (const auto known = decimal_marks_.find(column); known != decimal_marks_.end()) {
    return known->second;
  }
  bool points = false;
  bool commas = false;
  for (const Row& row : rows_) {
    const bool point = read_number(text(row, column), '.').has_value();
    const bool comma = read_number(text(row, column), ',').has_value();
    points = points || (point && !comma);
    commas = commas || (comma && !point);
  }
  return decimal_marks_[std::string(column)] = points == commas ? std::nullopt : std::optional(points ? '.' : ',');
}

std::optional<double> CsvTable::number(const Row& row, std::string_view column) const {
  const std::string_view cell = text(row, column);
  if (cell.empty()) {
    return std::nullopt;
  }
  const std::optional<double> with_point = read_number(cell, '.');
  const std::optional<double> with_comma = read_number(cell, ',');
  if (!with_point && !with_comma) {
    throw InputError(fmt::format("{} is {}, which is not a number like 12.5", column, in_quotes(cell)));
  }
  if (!with_point || !with_comma || with_point == with_comma) {
    return with_point ? with_point : with_comma;
  }
  if (const auto mark = decimal_mark(column)) {
    return *mark == '.' ? with_point : with_comma;
  }
  // Spreadsheets turn to semicolons where the comma is the decimal mark. Elsewhere a point is a point.
  if (cell.find(separator_ == ';' ? ',' : '.') != std::string_view::npos) {
    return separator_ == ';' ? with_comma : with_point;
  }
  throw InputError(fmt::format("{} is {}, which could be {} or {}; write it without grouping, or with a fourth decimal",
                               column, in_quotes(cell), *with_point, *with_comma));
}

}  // namespace systole
