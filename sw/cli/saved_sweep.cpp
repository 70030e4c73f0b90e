#include "saved_sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/report/csv_text.hpp>

#include "run_summary.hpp"

namespace systole::cli {
namespace {

/// Whether a line that lacks its end is a whole row all the same, and not what a kill or a power cut left of one.
bool ends_in_label(std::string_view line) {
  if (!line.ends_with(',')) {
    return false;
  }
  line.remove_suffix(1);
  return SweepRows::Label::parse(line.substr(line.rfind(',') + 1)).has_value();
}

class SavedSweep {
 public:
  using Visit = std::function<void(const CsvTable&, const CsvTable::Row&)>;

  SavedSweep(const std::filesystem::path& path, const SweepRows& rows) : path_(path), rows_(rows) {
    const std::string header = csv_line(rows.headers());
    std::string start(header.size(), '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    if (start != header) {
      resaved_.emplace(path, rows.columns());
    }
  }

  bool resaved() const { return resaved_.has_value(); }

  /// Whether a row vouches for the table. Failed points' rows have no label, so they cannot.
  bool check() {
    bool vouched = false;
    std::size_t strange_failure = 0;
    for_each_row([&](const CsvTable& table, const CsvTable::Row& row) {
      const std::string line = fmt::format("line {}", lines_before_ + row.line);
      check_cells(table, row, line);
      if (const auto label = SweepRows::Label::parse(table.text(row, "point"))) {
        require(label->fingerprint == rows_.sweep().fingerprint() && label->point < rows_.sweep().size(), line,
                "it is from a different sweep: the workload, its files, a setting or a --vary is not the same");
        vouched = true;
      } else if (!rows_.point_of(table, row)) {
        require(!table.text(row, "error").empty(), line, "it is no point of this sweep, and resuming would drop it");
        strange_failure = lines_before_ + row.line;
      }
    });
    require(vouched || strange_failure == 0, fmt::format("line {}", strange_failure), "it is from a different sweep");
    return vouched;
  }

  void for_each_row(const Visit& visit) {
    if (resaved_) {
      visit_all(*resaved_, visit);
      return;
    }
    // The table is as a sweep writes it, a row to a line, so a few lines at a time will do.
    constexpr std::size_t kLinesAtOnce = 128;
    std::ifstream file(path_, std::ios::binary);
    std::string header;
    std::getline(file, header);
    for (lines_before_ = 0; file; lines_before_ += kLinesAtOnce) {
      std::string text = header + '\n';
      std::string line;
      for (std::size_t i = 0; i < kLinesAtOnce && std::getline(file, line); ++i) {
        text += file.eof() && !ends_in_label(line) ? "" : line + '\n';
      }
      visit_all(CsvTable(path_.string(), text, rows_.columns()), visit);
    }
  }

 private:
  static void visit_all(const CsvTable& table, const Visit& visit) {
    for (const CsvTable::Row& row : table.rows()) {
      visit(table, row);
    }
  }

  void check_cells(const CsvTable& table, const CsvTable::Row& row, const std::string& line) const {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      const std::string column = i < table.columns().size() ? table.columns()[i] : "";
      if (!row.cells[i].empty() && std::ranges::count(rows_.columns(), column) == 0) {
        throw InputError(fmt::format("{}: {} is in a column that this sweep lacks{}, and resuming would drop it", line,
                                     in_quotes(row.cells[i]), column.empty() ? "" : ", " + in_quotes(column)));
      }
    }
  }

  const std::filesystem::path& path_;
  const SweepRows& rows_;
  std::optional<CsvTable> resaved_;
  std::size_t lines_before_ = 0;
};

void keep_finished_rows(SavedSweep& saved, const SweepRows& rows,
                        const std::function<void(std::size_t, const SweepRows::Cells&)>& keep) {
  std::size_t unreadable = 0;
  saved.for_each_row([&](const CsvTable& table, const CsvTable::Row& row) {
    const std::string_view error = table.text(row, "error");
    if (const auto label = SweepRows::Label::parse(table.text(row, "point"))) {
      if (const auto cells = rows.restored_row(label->point, table, row)) {
        keep(label->point, *cells);
      } else {
        ++unreadable;
      }
    } else if (outcome_of(error) == RunOutcome::kImpossible || outcome_of(error) == RunOutcome::kFailed) {
      if (const auto point = rows.point_of(table, row)) {
        keep(*point, rows.failed_row(*point, error));
      }
    }
  });
  if (unreadable > 0) {
    std::cerr << fmt::format("systole: warning: rows with a result that is not a number will run again: {}\n",
                             unreadable);
  }
}

}  // namespace

void read_saved_sweep(const std::filesystem::path& path, const SweepRows& rows,
                      const std::function<void(std::size_t, const SweepRows::Cells&)>& keep) {
  try {
    SavedSweep saved(path, rows);
    if (!saved.check()) {
      return;
    }
    keep_finished_rows(saved, rows, keep);
    if (saved.resaved()) {
      std::cerr << fmt::format(
          "systole: warning: another program has saved {}; its rows keep the digits that it left\n", path.string());
    }
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{} is not this sweep's table, and is left as it is; move it, or give --csv another "
                    "name\n  {}",
                    path.string(), error.what()));
  }
}

}  // namespace systole::cli
