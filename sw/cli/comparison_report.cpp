#include "comparison_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>
#include <systole/report/cost_text.hpp>
#include <systole/report/wording.hpp>

namespace systole::cli {
namespace {

bool is_done(const ComparedRun& one) { return one.run.outcome == RunOutcome::kDone; }

/// Null if none is done.
const RunSummary* baseline_of(std::span<const ComparedRun> runs) {
  const auto first = std::ranges::find_if(runs, is_done);
  return first == runs.end() ? nullptr : &first->run;
}

double speedup_of(const RunSummary& run, const RunSummary& baseline) {
  return run.number("/time_us") > 0 ? baseline.number("/time_us") / run.number("/time_us") : 1;
}

/// The workload as it ran on the baseline.
std::string shared_summary(std::span<const ComparedRun> runs) {
  const RunSummary* baseline = baseline_of(runs);
  return baseline == nullptr ? "" : baseline->text("/workload/summary");
}

/// They start with how the workload ran here, if that is not how it ran on the baseline: in another type, say.
std::vector<std::string> notes_of(const RunSummary& run, const std::string& shared) {
  std::vector<std::string> notes;
  if (const std::string summary = run.text("/workload/summary"); !summary.empty() && summary != shared) {
    notes.push_back(summary);
  }
  for (std::size_t i = 0; !run.text(fmt::format("/workload/notes/{}", i)).empty(); ++i) {
    notes.push_back(run.text(fmt::format("/workload/notes/{}", i)));
  }
  return notes;
}

std::string figure_text(double value, std::string_view unit) {
  if (value == 0) {
    return "";
  }
  return value >= 1e4 ? fmt::format("{:.0f}{}", value, unit) : fmt::format("{:.4g}{}", value, unit);
}

std::string size_text(double bytes) { return bytes == 0 ? "" : approximate_size(bytes); }

using Labelled = std::vector<std::pair<std::string, std::string>>;

/// A figure that the run lacks is empty.
Labelled figures_of(const RunSummary& run, const RunSummary& baseline) {
  Labelled figures{
      {"time", fmt::format("{:.3f} us", run.number("/time_us"))},
      {"speed-up", figure_text(speedup_of(run, baseline), "x")},
      {"cycles", fmt::format("{:.0f}", run.number("/cycles"))},
      {"TFLOP/s", figure_text(run.tflops(), "")},
      {"utilization", run.tflops() > 0 ? report::percent(run.number("/utilization")) : ""},
      {"memory read", size_text(run.number("/memory/hbm/read_bytes"))},
      {"memory written", size_text(run.number("/memory/hbm/write_bytes"))},
      {"exposed communication",
       run.has("/slice") ? fmt::format("{:.3f} us", run.number("/slice/exposed_communication_us")) : ""},
      {"energy (estimate)", joules_text(run.number("/energy_j"))},
      {"mean power", figure_text(run.number("/power_w"), " W")},
      {"TFLOP/s per W", figure_text(run.number("/tflops_per_w"), "")},
      {"area (assumed)", figure_text(run.number("/area_mm2"), " mm2")},
      {"check", run.text("/check") == "skipped" ? "" : run.text("/check")},
      {"bound", run.text("/bound")},
      {"verdict", run.verdict_share(0)},
      {"  then", run.verdict_share(1)},
  };
  if (run.report.contains("model")) {
    for (const auto& item : run.report["model"].items()) {
      const double value = run.number("/model/" + item.key());
      figures.emplace_back(item.key(), value == 0 ? "0" : figure_text(value, ""));
    }
  }
  return figures;
}

/// The first row is the header, and the first column holds the labels.
std::vector<std::vector<std::string>> grid_of(std::span<const ComparedRun> runs) {
  std::vector<std::vector<std::string>> grid{{""}};
  for (std::size_t i = 0; i < runs.size(); ++i) {
    grid.front().push_back(one_line(runs[i].platform));
    for (const auto& [label, text] : is_done(runs[i]) ? figures_of(runs[i].run, *baseline_of(runs)) : Labelled{}) {
      auto row = std::ranges::find(grid, label, [](const auto& cells) { return cells.front(); });
      if (row == grid.end()) {
        row = grid.emplace(row, runs.size() + 1);
        row->front() = label;
      }
      (*row)[i + 1] = text;
    }
  }
  std::erase_if(
      grid, [](const auto& row) { return std::all_of(row.begin() + 1, row.end(), std::mem_fn(&std::string::empty)); });
  return grid;
}

}  // namespace

void write_comparison_text(std::ostream& out, std::span<const ComparedRun> runs) {
  const std::string shared = shared_summary(runs);
  const auto grid = grid_of(runs);
  std::vector<std::size_t> widths(runs.size() + 1);
  for (const auto& row : grid) {
    std::ranges::transform(row, widths, widths.begin(),
                           [](const std::string& cell, std::size_t width) { return std::max(cell.size(), width); });
  }
  out << shared << (shared.empty() ? "" : "\n\n");
  for (const auto& row : grid) {
    out << fmt::format("{:<{}}", row.front(), std::max<std::size_t>(widths.front(), 1));
    for (std::size_t i = 1; i < row.size(); ++i) {
      out << fmt::format("{:>{}}", row[i].empty() ? "-" : row[i], widths[i] + 3);
    }
    out << '\n';
  }
  std::string remarks;
  for (const ComparedRun& one : runs) {
    for (const std::string& note : is_done(one) ? notes_of(one.run, shared) : std::vector{one.run.error}) {
      remarks += one_line(fmt::format("{}: {}", one.platform, note)) + '\n';
    }
  }
  out << (remarks.empty() ? "" : "\n") << remarks;
}

void write_comparison_json(std::ostream& out, const std::string& workload, std::span<const ComparedRun> runs) {
  using Document = nlohmann::ordered_json;
  Document platforms = Document::array();
  for (const ComparedRun& one : runs) {
    Document entry{{"name", one.platform}};
    if (is_done(one)) {
      entry["speedup"] = speedup_of(one.run, *baseline_of(runs));
      entry.update(one.run.report);
      entry.erase("format");
    } else {
      entry["error"] = one.run.error;
    }
    platforms.push_back(std::move(entry));
  }
  const Document document{{"format", 1}, {"workload", workload}, {"platforms", platforms}};
  out << document.dump(2, ' ', false, Document::error_handler_t::replace) << '\n';
}

ComparePage comparison_page(const std::string& workload, std::span<const ComparedRun> runs) {
  ComparePage page{workload, shared_summary(runs)};
  for (const auto& [name, run] : runs) {
    ComparePage::Platform platform{
        .name = name,
        .error = run.error,
        .time_us = run.number("/time_us"),
        .utilization = run.number("/utilization"),
        .flops = run.number("/flops"),
        .memory_bytes = run.number("/memory/hbm/read_bytes") + run.number("/memory/hbm/write_bytes"),
        .energy_j = run.number("/energy_j"),
        .area_mm2 = run.number("/area_mm2"),
        .bound = run.text("/bound"),
        .notes = notes_of(run, page.summary)};
    if (const std::string rate = "/model/tokens_per_second"; run.has(rate)) {
      platform.tokens_per_second = run.number(rate);
    }
    for (std::size_t rank = 0; !run.verdict_share(rank).empty(); ++rank) {
      const std::string share = fmt::format("/verdict/shares/{}/", rank);
      platform.verdict.push_back({run.text(share + "text"), run.number(share + "share")});
    }
    page.platforms.push_back(std::move(platform));
  }
  return page;
}

}  // namespace systole::cli
