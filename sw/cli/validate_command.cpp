#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <boost/program_options/parsers.hpp>
#include <boost/token_functions.hpp>
#include <iostream>
#include <nlohmann/json.hpp>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/csv_table.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/output_file.hpp>

#include "child_runs.hpp"
#include "command_line.hpp"
#include "commands.hpp"
#include "progress.hpp"
#include "validate_report.hpp"

namespace systole::cli {
namespace {

constexpr std::string_view kHelp = R"(systole validate TABLE.csv ... [options]

Runs each row of the tables, timing only, and compares the time with the one measured. The columns are platform,
workload and time_us, and optionally group, options and overhead_us. Paths are relative to the table.
The status is 1 if no row could be run, or a row's program failed. Other rows that cannot be run are listed.

)";

std::string_view needed(const CsvTable& table, const CsvTable::Row& row, std::string_view column) {
  const std::string_view text = table.text(row, column);
  if (text.empty()) {
    throw InputError(fmt::format("{} is empty", column));
  }
  return text;
}

void read_times(const CsvTable& table, const CsvTable::Row& row, Measurement& into) {
  const std::string_view measured = needed(table, row, "time_us");
  into.measured_us = table.number(row, "time_us").value_or(0);
  into.overhead_us = table.number(row, "overhead_us").value_or(0);
  if (into.measured_us <= 0) {
    throw InputError(fmt::format("time_us is {}; it must be above 0", measured));
  }
  if (into.overhead_us < 0 || into.overhead_us >= into.measured_us) {
    throw InputError(fmt::format("overhead_us is {}; it must be at least 0, and less than time_us", into.overhead_us));
  }
}

std::vector<std::string> split_options(std::string_view options) {
  try {
    return boost::program_options::split_unix(std::string(options));
  } catch (const boost::escaped_list_error&) {
    throw InputError("options has a backslash that escapes nothing; write paths with /");
  }
}

class Validation {
 public:
  explicit Validation(const CommandLine& line) : globs_(line.values("group")), overrides_(line.values("set")) {
    for (const std::string& path : line.operands()) {
      read(path);
    }
    for (const std::string& glob : globs_) {
      if (std::ranges::none_of(groups_, [&](const std::string& group) { return matches(glob, group); })) {
        throw InputError(fmt::format("--group {} matches none of {}", in_quotes(glob), list_of(groups_, " and ")));
      }
    }
  }

  void run(std::size_t jobs) {
    Progress progress;
    std::size_t ended = 0;
    run_children(runs_, jobs, [&](std::size_t index, const ChildResult& result) {
      record(result, rows_[row_of_run_[index]]);
      progress.show(fmt::format("{} of {} rows", ++ended, runs_.size()));
    });
    progress.clear();
  }

  const std::vector<Measurement>& rows() const { return rows_; }
  bool failed(bool strict) const {
    const auto ran = [](const Measurement& row) { return row.simulated_us.has_value(); };
    return program_failed_ || !(strict ? std::ranges::all_of(rows_, ran) : std::ranges::any_of(rows_, ran));
  }

 private:
  static bool matches(const std::string& glob, const std::string& group) {
    return glob == group || fnmatch(glob.c_str(), group.c_str(), 0) == 0;
  }

  void read(const std::string& path) {
    const CsvTable table(path, std::array<std::string, 3>{"platform", "workload", "time_us"});
    if (table.rows().empty()) {
      throw InputError(fmt::format("{}: there are no rows below the header", path));
    }
    for (const CsvTable::Row& row : table.rows()) {
      Measurement measurement = in_context(path, [&] { return identify(table, row); });
      if (std::ranges::count(groups_, measurement.group) == 0) {
        groups_.push_back(measurement.group);
      }
      if (!globs_.empty() &&
          std::ranges::none_of(globs_, [&](const std::string& glob) { return matches(glob, measurement.group); })) {
        continue;
      }
      try {
        table.check_width(row);
        read_times(table, row, measurement);
        runs_.push_back({arguments(table, row), std::filesystem::absolute(path).parent_path()});
        row_of_run_.push_back(rows_.size());
      } catch (const InputError& error) {
        measurement.problem = error.what();
      }
      rows_.push_back(std::move(measurement));
    }
  }

  static Measurement identify(const CsvTable& table, const CsvTable::Row& row) {
    const std::string_view platform = table.text(row, "platform");
    const std::string_view workload = table.text(row, "workload");
    const std::string_view group = table.text(row, "group");
    return {table.place(row), group.empty() ? fmt::format("{}/{}", platform, workload) : std::string(group),
            one_line(fmt::format("{} -p {} {}", workload, platform, table.text(row, "options")))};
  }

  std::vector<std::string> arguments(const CsvTable& table, const CsvTable::Row& row) const {
    std::vector<std::string> words{"run", std::string(needed(table, row, "workload")), "-p",
                                   std::string(needed(table, row, "platform"))};
    std::ranges::remove_copy(split_options(table.text(row, "options")), std::back_inserter(words), "--timing-only");
    for (const std::string& setting : overrides_) {
      words.insert(words.end(), {"--set", setting});
    }
    words.insert(words.end(), {"--timing-only", "--json", "-"});
    return words;
  }

  void record(const ChildResult& result, Measurement& row) {
    const auto report = nlohmann::json::parse(result.output, nullptr, false);
    if (result.status == 0 && report.contains("time_us")) {
      row.simulated_us = report["time_us"].get<double>();
      return;
    }
    constexpr std::string_view kPrefix = "systole: ";
    const std::size_t start = result.errors.starts_with(kPrefix) ? kPrefix.size() : 0;
    row.problem = result.errors.empty() ? "the run gave no report" : one_line(result.errors.substr(start));
    program_failed_ =
        program_failed_ || (result.status != 0 && result.status != static_cast<int>(ExitStatus::kBadInput));
  }

  std::vector<std::string> globs_;
  std::vector<std::string> overrides_;
  std::vector<std::string> groups_;  ///< Those left out by --group too.
  std::vector<Measurement> rows_;
  std::vector<ChildRun> runs_;
  std::vector<std::size_t> row_of_run_;
  bool program_failed_ = false;
};

std::optional<OutputFile> json_file(const CommandLine& line) {
  const auto path = line.value("json");
  if (!path || path == "-") {
    return std::nullopt;
  }
  for (const std::string& table : line.operands()) {
    if (same_regular_file(table, *path)) {
      throw InputError(fmt::format("--json {} would overwrite a table; choose another name", *path));
    }
  }
  return OutputFile(*path);
}

}  // namespace

ExitStatus validate_command(Arguments arguments) {
  const std::array flags{
      Flag{"jobs", "N", "rows to run at once (default: one for each core)"},
      Flag{"group", "GLOB", "run only these groups", true},
      Flag{"set", "KEY=VALUE", "override one setting in every row", true},
      Flag{"rows", "", "print every row's times too"},
      Flag{"strict", "", "end with status 1 if any row cannot be run"},
      Flag{"json", "FILE", "write the report; - sends it to stdout in place of the text"},
  };
  const CommandLine line(arguments, flags);
  if (line.has("help")) {
    std::cout << kHelp << help_for(flags);
    return ExitStatus::kDone;
  }
  if (line.operands().empty()) {
    throw InputError("validate needs a table of measured times; --help gives its columns");
  }
  const std::size_t jobs = jobs_of(line);
  Validation validation(line);
  std::optional<OutputFile> json = json_file(line);
  validation.run(jobs);
  if (json) {
    write_validation_json(json->stream(), validation.rows());
    json->commit();
  }
  if (line.value("json") == "-") {
    write_validation_json(std::cout, validation.rows());
  } else {
    write_validation_text(std::cout, validation.rows(), line.has("rows"));
  }
  return validation.failed(line.has("strict")) ? ExitStatus::kProgramFailed : ExitStatus::kDone;
}

}  // namespace systole::cli
