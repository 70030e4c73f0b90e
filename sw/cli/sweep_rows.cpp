#include "sweep_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/report/csv_text.hpp>

#include "file_workloads.hpp"
#include "run_summary.hpp"

namespace systole::cli {

struct SweepRows::Column {
  enum class Form : std::uint8_t { kWhole, kReal, kText };

  std::string_view header;
  Form form;
  std::string pointer;  ///< Into the JSON report; or else:
  std::string (*derived)(const RunSummary&) = nullptr;
  bool may_be_empty = false;

  std::string spell(double value) const {
    return form == Form::kWhole ? fmt::format("{:.0f}", value) : spreadsheet_number(value);
  }

  std::string cell(const RunSummary& run) const {
    if (derived != nullptr) {
      return spreadsheet_text(derived(run));
    }
    if (may_be_empty && !run.has(pointer)) {
      return "";
    }
    return form == Form::kText ? spreadsheet_text(run.text(pointer)) : spell(run.number(pointer));
  }
};

std::vector<SweepRows::Column> SweepRows::result_columns(const Sweep& sweep) {
  using enum Column::Form;
  std::vector<Column> columns{
      {"cycles", kWhole, "/cycles"},
      {"time_us", kReal, "/time_us"},
      {"utilization", kReal, "/utilization"},
      {"tflops", kReal, "", [](const RunSummary& run) { return spreadsheet_number(run.tflops()); }},
      {"hbm_read_bytes", kWhole, "/memory/hbm/read_bytes"},
      {"hbm_write_bytes", kWhole, "/memory/hbm/write_bytes"},
      {"exposed_communication_us", kReal, "/slice/exposed_communication_us"},
      {"energy_j", kReal, "/energy_j"},
      {"power_w", kReal, "/power_w"},
      {"tflops_per_w", kReal, "/tflops_per_w"},
      {"area_mm2", kReal, "/area_mm2"},
      {"bound", kText, "/bound"},
      {"verdict", kText, "", [](const RunSummary& run) { return run.verdict_share(0); }},
      {"sampled", kText, "",
       [](const RunSummary& run) { return std::string(run.report.value("sampled", false) ? "yes" : "no"); }},
      {"check", kText, "/check"},
  };
  if (const FileWorkload* kind = file_workload_for(sweep.workload())) {
    for (const std::string_view key : kind->figures) {
      columns.push_back({key, key.ends_with("_bytes") ? kWhole : kReal, fmt::format("/model/{}", key), nullptr, true});
    }
  }
  return columns;
}

std::optional<SweepRows::Label> SweepRows::Label::parse(std::string_view cell) {
  const std::string text = lower_case(cell);
  const std::size_t dash = text.find('-');
  if (!text.starts_with('p') || dash == std::string::npos || text.size() - dash - 1 != Sweep::kFingerprintDigits) {
    return std::nullopt;
  }
  std::size_t number = 0;
  if (std::from_chars(&text[1], &text[dash], number).ptr != &text[dash] || number == 0) {
    return std::nullopt;
  }
  return Label{number - 1, text.substr(dash + 1)};
}

SweepRows::SweepRows(const Sweep& sweep) : sweep_(sweep), results_(result_columns(sweep)) {
  for (const Sweep::Axis& axis : sweep.axes()) {
    headers_.push_back(axis.key);
  }
  for (const Column& column : results_) {
    headers_.emplace_back(column.header);
  }
  headers_.insert(headers_.end(), {"point", "error"});
  std::ranges::transform(headers_, std::back_inserter(columns_), CsvTable::column_name);
}

SweepRows::~SweepRows() = default;

SweepRows::Cells SweepRows::keys_at(std::size_t point) const {
  Cells cells = sweep_.values_at(point);
  std::ranges::transform(cells, cells.begin(), spreadsheet_text);
  return cells;
}

SweepRows::Cells SweepRows::labelled(Cells cells, std::size_t point) const {
  cells.push_back(fmt::format("p{}-{}", point + 1, sweep_.fingerprint()));
  cells.emplace_back();
  return cells;
}

SweepRows::Cells SweepRows::row(std::size_t point, const RunSummary& run) const {
  if (run.outcome != RunOutcome::kDone) {
    return failed_row(point, run.error);
  }
  Cells cells = keys_at(point);
  for (const Column& column : results_) {
    cells.push_back(column.cell(run));
  }
  return labelled(std::move(cells), point);
}

SweepRows::Cells SweepRows::failed_row(std::size_t point, std::string_view error) const {
  Cells cells = keys_at(point);
  cells.resize(headers_.size());
  cells.back() = spreadsheet_text(error);
  return cells;
}

std::optional<SweepRows::Cells> SweepRows::restored_row(std::size_t point, const CsvTable& table,
                                                        const CsvTable::Row& saved) const {
  Cells cells = keys_at(point);
  for (const Column& column : results_) {
    if (column.form == Column::Form::kText || (column.may_be_empty && table.text(saved, column.header).empty())) {
      cells.push_back(spreadsheet_text(table.text(saved, column.header)));
      continue;
    }
    std::optional<double> number;
    try {
      number = table.number(saved, column.header);
    } catch (const InputError&) {
      return std::nullopt;
    }
    if (!number || *number < 0 || (column.form == Column::Form::kWhole && *number != std::floor(*number))) {
      return std::nullopt;
    }
    cells.push_back(column.spell(*number));
  }
  return labelled(std::move(cells), point);
}

std::optional<std::size_t> SweepRows::point_of(const CsvTable& table, const CsvTable::Row& saved) const {
  std::size_t point = 0;
  for (std::size_t axis = 0; axis < sweep_.axes().size(); ++axis) {
    const std::vector<std::string>& values = sweep_.axes()[axis].values;
    if (axis == indices_.size()) {
      indices_.emplace_back();
      for (std::size_t i = 0; i < values.size(); ++i) {
        indices_.back().emplace(spreadsheet_text(values[i]), i);
      }
    }
    const auto found = indices_[axis].find(table.text(saved, columns_[axis]));
    if (found == indices_[axis].end()) {
      return std::nullopt;
    }
    point = point * values.size() + found->second;
  }
  return point;
}

}  // namespace systole::cli
