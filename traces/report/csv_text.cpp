#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <systole/report/csv_text.hpp>

namespace systole {

std::string spreadsheet_text(std::string_view text) {
  std::string cell(text);
  std::ranges::replace_if(cell, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  const std::size_t first = cell.find_first_not_of(' ');
  const bool formula = first != std::string::npos && std::string_view("=+-@").find(cell[first]) != std::string::npos;
  return formula ? "'" + cell : cell;
}

std::string spreadsheet_number(double value) { return fmt::format("{:.9g}", value); }

std::string csv_line(std::span<const std::string> cells) {
  std::string line;
  for (const std::string& cell : cells) {
    line += &cell == cells.data() ? "" : ",";
    // Where a semicolon is the separator, what follows one would start a cell of its own.
    if (cell.find_first_of(",;\"") == std::string::npos) {
      line += cell;
      continue;
    }
    line += '"';
    for (const char c : cell) {
      line.append(c == '"' ? 2 : 1, c);
    }
    line += '"';
  }
  return line + '\n';
}

std::vector<std::string> cells_of_csv_line(std::string_view line) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (std::size_t i = 0; i < line.size() && line[i] != '\n'; ++i) {
    if (quoted && line.substr(i, 2) == "\"\"") {
      cells.back() += line[++i];
    } else if (line[i] == '"') {
      quoted = !quoted;
    } else if (line[i] == ',' && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[i];
    }
  }
  return cells;
}

void write_steps_csv(std::ostream& out, const RunRecord& run) {
  out << "name,cycles,time_us,flops,utilization,memory_bytes,stream,start_cycle,end_cycle\n";
  for (const RunRecord::Step& step : run.steps) {
    const double peak = run.peak_flops * step.cycles.real() / run.clock.real();
    std::vector<std::string> cells{spreadsheet_text(step.name),
                                   std::to_string(step.cycles.count()),
                                   spreadsheet_number(run.microseconds(step.cycles)),
                                   std::to_string(step.flops),
                                   spreadsheet_number(peak > 0 ? static_cast<double>(step.flops) / peak : 0),
                                   step.memory_bytes ? std::to_string(step.memory_bytes->count()) : ""};
    if (step.in_stream) {
      cells.insert(cells.end(), {std::to_string(step.in_stream->stream), std::to_string(step.in_stream->start.count()),
                                 std::to_string(step.in_stream->end.count())});
    } else {
      cells.insert(cells.end(), 3, "");
    }
    out << csv_line(cells);
  }
}

}  // namespace systole
