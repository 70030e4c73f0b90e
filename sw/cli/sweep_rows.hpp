#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <systole/config/csv_table.hpp>
#include <vector>

#include "sweep.hpp"

namespace systole::cli {

struct RunSummary;

/// The columns of a sweep's table: its keys, the results, `point` and `error`. Every cell is safe in a spreadsheet.
class SweepRows {
 public:
  using Cells = std::vector<std::string>;

  /// A row's `point`, like p17-3fa9c2d1e0b4. It is text that no spreadsheet takes for a number or a date.
  struct Label {
    static std::optional<Label> parse(std::string_view cell);

    std::size_t point;
    std::string fingerprint;
  };

  explicit SweepRows(const Sweep& sweep);
  ~SweepRows();

  const Sweep& sweep() const { return sweep_; }
  const Cells& headers() const { return headers_; }

  /// As a CsvTable names them.
  const Cells& columns() const { return columns_; }

  Cells row(std::size_t point, const RunSummary& run) const;
  Cells failed_row(std::size_t point, std::string_view error) const;

  /// A saved row's results, spelt as row() spells them. Nothing if one is missing or no number.
  std::optional<Cells> restored_row(std::size_t point, const CsvTable& table, const CsvTable::Row& saved) const;

  /// By the cells of its keys.
  std::optional<std::size_t> point_of(const CsvTable& table, const CsvTable::Row& saved) const;

 private:
  struct Column;

  static std::vector<Column> result_columns(const Sweep& sweep);
  Cells keys_at(std::size_t point) const;
  Cells labelled(Cells cells, std::size_t point) const;

  const Sweep& sweep_;
  std::vector<Column> results_;
  Cells headers_;
  Cells columns_;
  mutable std::vector<std::map<std::string, std::size_t, std::less<>>> indices_;  ///< By axis and cell; made on demand.
};

}  // namespace systole::cli
