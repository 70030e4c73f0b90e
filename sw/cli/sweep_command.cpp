#include <fmt/core.h>

#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/html/pages.hpp>

#include "commands.hpp"
#include "installation.hpp"
#include "run_summary.hpp"
#include "signals.hpp"
#include "slurm.hpp"
#include "slurm_sweep.hpp"
#include "sweep_digest.hpp"
#include "sweep_progress.hpp"
#include "sweep_table.hpp"
#include "warnings.hpp"

namespace systole::cli {
namespace {

constexpr std::string_view kSweepHelp = R"(systole sweep WORKLOAD --vary KEY=VALUES ... --csv FILE [options]

Runs the workload for every mix of the values, and writes a row for each. The same command resumes a sweep that was
stopped. It takes the options of `systole run` too, but for those that write one run's files; --timing-only is fastest.

KEY is a setting, an option of the workload, or platform, slice, placement, cores, kernel, seed or from-host.
VALUES is a list of values and ranges: 32,64,128 or 1GHz:2GHz:250MHz, or 32:256:x2 to multiply.

)";

std::vector<Flag> sweep_flags() {
  return {
      {"vary", "KEY=VALUES", "the first changes slowest", true},
      {"csv", "FILE", "the table"},
      {"html", "FILE", "write a page that plots the results and their Pareto front"},
      {"jobs", "N", "points to run at once (default: one for each core); with --slurm, tasks"},
      {"slurm", "", "run the points as a job array, through sbatch"},
      {"tasks", "N", "how many tasks share the points (default 64, or the cluster's limit)"},
      {"sbatch", "OPTION", "one of sbatch's, without its dashes, like partition=debug", true},
      {"slurm-task", "", "be one of that array's tasks; --slurm passes it"},
  };
}

std::optional<SlurmRequest> slurm_request(const CommandLine& line, const RepeatedRun& run) {
  if (!line.has("slurm")) {
    for (const std::string flag : {"tasks", "sbatch"}) {
      require(!line.has(flag), "--" + flag, "it does nothing without --slurm");
    }
    return std::nullopt;
  }
  const auto count = [&](const std::string& flag) -> std::optional<std::size_t> {
    if (!line.has(flag)) {
      return std::nullopt;
    }
    const std::uint64_t value = in_context("--" + flag, [&] { return parse_count(*line.value(flag)); });
    require(value > 0, "--" + flag, "it must be at least 1");
    return value;
  };
  std::vector<std::string> command{this_program().string(), "sweep", "--slurm-task", "--csv=" + *line.value("csv")};
  for (const std::string& varied : line.values("vary")) {
    command.push_back("--vary=" + varied);
  }
  command.insert(command.end(), run.options().begin(), run.options().end());
  command.insert(command.end(), {"--", run.workload()});
  return SlurmRequest{count("tasks"), count("jobs").value_or(0), slurm::sbatch_options(line.values("sbatch")), command};
}

void run_here(std::size_t jobs, const SweepRows& rows, SweepTable& table, SweepProgress& progress) {
  const auto unfinished = [&](std::size_t point) {
    return table.has(point) ? std::nullopt : std::optional(rows.sweep().run_at(point));
  };
  run_children(rows.sweep().size(), unfinished, jobs, [&](std::size_t point, const ChildResult& result) {
    const RunSummary run(result);
    table.add(point, rows.row(point, run));
    if (!run.warnings.empty()) {
      progress.clear();
      warn_once(run.warnings);
    }
    progress.show(table.finished());
  });
}

/// A page has no use for the column that resuming needs.
SweepRows::Cells without_label(SweepRows::Cells cells) {
  cells.erase(cells.end() - 2);
  return cells;
}

}  // namespace

ExitStatus sweep_command(Arguments arguments) {
  const std::vector<Flag> own = sweep_flags();
  const CommandLine line(arguments, RepeatedRun::flags_with(own));
  if (line.has("help")) {
    std::cout << kSweepHelp << help_for(own);
    return ExitStatus::kDone;
  }
  RepeatedRun run("sweep", line, own);
  require(line.has("vary"), "sweep", "say what to vary, like --vary mxu.rows=64,128");
  const Sweep sweep(run, line.values("vary"));
  require(line.has("csv"), "sweep", "say where the table goes, with --csv FILE");
  const std::string csv = *line.value("csv");
  const SweepRows rows(sweep);
  if (line.has("slurm-task")) {
    return run_slurm_task(csv, rows) ? ExitStatus::kDone : ExitStatus::kProgramFailed;
  }
  const std::optional<SlurmRequest> cluster = slurm_request(line, run);
  const std::size_t jobs = cluster ? 0 : jobs_of(line);
  run.claim_output(csv);
  std::optional<OutputFile> html = run.open_output(line.value("html"));
  const std::optional<HtmlPages> pages = html ? std::optional(HtmlPages(data_directory())) : std::nullopt;

  SweepTable table(csv, rows);
  say_when_stopped(cluster ? "the Slurm job runs on, and the same command gathers it"
                           : "the table keeps its finished rows, and the same command resumes");
  const std::size_t resumed = table.finished();
  SweepProgress progress(sweep.size(), resumed);
  SweepDigest digest(rows);
  SweepPage page{sweep.workload(), sweep.platform(), sweep.axes().size(), without_label(rows.headers())};
  try {
    if (cluster) {
      run_on_slurm(*cluster, rows, table, progress);
    } else {
      run_here(jobs, rows, table, progress);
    }
    progress.clear();
    table.finish([&](const SweepRows::Cells& row) {
      digest.add(row);
      if (html) {
        page.rows.push_back(without_label(row));
      }
    });
    if (html) {
      pages->write(html->stream(), page);
      html->commit();
    }
  } catch (const InputError& error) {
    throw InputError(table.finished() == 0 ? error.what()
                                           : fmt::format("{}\n  {} keeps its {} rows, and the same command resumes",
                                                         error.what(), csv, table.finished()));
  }
  digest.write(std::cout, csv, resumed);
  return digest.succeeded() ? ExitStatus::kDone : ExitStatus::kProgramFailed;
}

}  // namespace systole::cli
