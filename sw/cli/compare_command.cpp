#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>

#include "commands.hpp"
#include "comparison_report.hpp"
#include "installation.hpp"
#include "progress.hpp"
#include "repeated_run.hpp"
#include "signals.hpp"
#include "warnings.hpp"

namespace systole::cli {
namespace {

constexpr std::string_view kCompareHelp = R"(systole compare WORKLOAD -p A -p B ... [options]

Runs one workload on each platform, and sets the results side by side. It takes the options of `systole run` too, but
for those that write one run's files; --timing-only is fastest.

)";

std::vector<ComparedRun> run_on_each(const RepeatedRun& run, const std::vector<std::string>& platforms,
                                     std::size_t jobs) {
  Progress progress;
  std::vector<ChildResult> results(platforms.size());
  std::size_t ended = 0;
  const auto on_platform = [&](std::size_t index) { return run.with(std::vector{"--platform=" + platforms[index]}); };
  run_children(platforms.size(), on_platform, jobs, [&](std::size_t index, const ChildResult& result) {
    results[index] = result;
    progress.show(fmt::format("{} of {} platforms", ++ended, platforms.size()));
  });
  progress.clear();
  std::vector<ComparedRun> runs;
  for (std::size_t i = 0; i < platforms.size(); ++i) {
    runs.push_back({platforms[i], RunSummary(results[i])});
    warn_once(runs.back().run.warnings);
  }
  return runs;
}

/// Throws InputError if every platform refused the workload.
ExitStatus status_of_comparison(const std::vector<ComparedRun>& runs) {
  const auto count = [&](RunOutcome outcome) {
    return std::ranges::count(runs, outcome, [](const ComparedRun& one) { return one.run.outcome; });
  };
  if (count(RunOutcome::kImpossible) == std::ssize(runs)) {
    std::string reasons = "no platform can run this";
    for (const ComparedRun& one : runs) {
      reasons += fmt::format("\n  {}: {}", one_line(one.platform), one.run.error);
    }
    throw InputError(reasons);
  }
  const bool sound = count(RunOutcome::kDone) + count(RunOutcome::kImpossible) == std::ssize(runs);
  return sound ? ExitStatus::kDone : ExitStatus::kProgramFailed;
}

}  // namespace

ExitStatus compare_command(Arguments arguments) {
  const std::vector<Flag> own{
      {"platform", "NAME|FILE", "a preset or a description; speeds are relative to the first", true, 'p'},
      {"jobs", "N", "platforms to run at once (default: one for each core)"},
      {"json", "FILE", "write the reports; - sends them to stdout in place of the table"},
      {"html", "FILE", "write a page with charts"},
  };
  const CommandLine line(arguments, RepeatedRun::flags_with(own));
  if (line.has("help")) {
    std::cout << kCompareHelp << help_for(own);
    return ExitStatus::kDone;
  }
  RepeatedRun run("compare", line, own);
  const std::vector<std::string> platforms = line.values("platform");
  require(platforms.size() > 1, "compare", "name two platforms or more, like -p tpu-v5e -p h100");
  const RunOptions options = run.inspect();
  for (const std::string& platform : platforms) {
    const std::string place = "-p " + in_quotes(platform);
    require(std::ranges::count(platforms, platform) == 1, place, "it is given twice; keep one");
    in_context(place, [&] { run.inspect_platform(platform, options.overrides); });
  }
  const std::size_t jobs = jobs_of(line);
  const bool json_to_stdout = line.value("json") == "-";
  std::optional<OutputFile> json = run.open_output(json_to_stdout ? std::nullopt : line.value("json"));
  std::optional<OutputFile> html = run.open_output(line.value("html"));
  const std::optional<HtmlPages> pages = html ? std::optional(HtmlPages(data_directory())) : std::nullopt;

  const std::vector<ComparedRun> runs = run_on_each(run, platforms, jobs);
  const ExitStatus status = status_of_comparison(runs);
  if (json) {
    write_comparison_json(json->stream(), run.workload(), runs);
    json->finish();
  }
  if (html) {
    pages->write(html->stream(), comparison_page(run.workload(), runs));
    html->finish();
  }
  {
    const HeldSignals all_or_none;
    for (std::optional<OutputFile>* file : {&json, &html}) {
      if (*file) {
        (*file)->commit();
      }
    }
  }
  if (json_to_stdout) {
    write_comparison_json(std::cout, run.workload(), runs);
  } else {
    write_comparison_text(std::cout, runs);
  }
  return status;
}

}  // namespace systole::cli
