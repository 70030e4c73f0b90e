#include "run_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <systole/config/text_file.hpp>
#include <systole/report/wording.hpp>

#include "commands.hpp"
#include "host_memory.hpp"

namespace systole::cli {
namespace {

using Report = nlohmann::ordered_json;

constexpr auto kOutcomeLabels =
    std::to_array<std::string_view>({"", "impossible: ", "failed: ", "crashed: ", "not run: "});
constexpr std::string_view kMessageStart = "systole: ";
constexpr std::string_view kWarningStart = "systole: warning: ";

Report brief_report(const std::string& text) {
  const auto keep = [](int depth, Report::parse_event_t event, const Report& key) {
    constexpr auto kBulky = std::to_array<std::string_view>({"units", "steps", "profile", "host"});
    return event != Report::parse_event_t::key || depth != 1 ||
           std::ranges::count(kBulky, key.get_ref<const std::string&>()) == 0;
  };
  Report report = Report::parse(text, keep, false);
  if (!report.is_object()) {
    return Report::object();
  }
  if (report.contains("slice")) {
    report["slice"].erase("links");
  }
  return report;
}

/// Firmware's printf, a compiler's messages and warnings may come before it.
std::string_view last_message(std::string_view errors) {
  const std::size_t line = errors.rfind("\n" + std::string(kMessageStart));
  errors.remove_prefix(line == std::string_view::npos ? 0 : line + 1);
  return errors.substr(errors.starts_with(kMessageStart) ? kMessageStart.size() : 0);
}

}  // namespace

std::string error_text(RunOutcome outcome, std::string_view reason) {
  constexpr std::size_t kLongest = 500;
  std::string text = one_line(reason);
  text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }), text.end());
  if (text.size() > kLongest) {
    std::size_t end = kLongest;
    while ((static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80) {
      --end;
    }
    text = text.substr(0, end) + "...";
  }
  return std::string(kOutcomeLabels.at(static_cast<std::size_t>(outcome))) + text;
}

RunOutcome outcome_of(std::string_view error) {
  for (const RunOutcome outcome : {RunOutcome::kImpossible, RunOutcome::kFailed, RunOutcome::kCrashed}) {
    if (error.starts_with(kOutcomeLabels.at(static_cast<std::size_t>(outcome)))) {
      return outcome;
    }
  }
  return error.empty() ? RunOutcome::kDone : RunOutcome::kNotRun;
}

RunSummary::RunSummary(const ChildResult& result) : report(brief_report(result.output)) {
  std::istringstream lines(result.errors);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kWarningStart)) {
      warnings.push_back(line.substr(kWarningStart.size()));
    }
  }
  const bool reported = report.contains("cycles");
  const auto ended = [&](ExitStatus status) { return result.status == static_cast<int>(status); };
  if (reported && ended(ExitStatus::kDone)) {
    return;
  }
  const std::string_view message = last_message(result.errors);
  if (reported && ended(ExitStatus::kProgramFailed)) {
    outcome = RunOutcome::kFailed;
  } else if (ended(ExitStatus::kBadInput) && !message.starts_with(kHostOutOfMemory) &&
             !message.starts_with(kHostTooSmall)) {
    outcome = RunOutcome::kImpossible;
  } else {
    outcome = RunOutcome::kCrashed;
  }
  const std::string silent = fmt::format("it ended with status {} and no report", result.status);
  error = error_text(outcome, message.empty() ? std::string_view(silent) : message);
  report = Report::object();
}

double RunSummary::number(const std::string& pointer) const {
  const Report::json_pointer place(pointer);
  return report.contains(place) && report[place].is_number() ? report[place].get<double>() : 0;
}

std::string RunSummary::text(const std::string& pointer) const {
  const Report::json_pointer place(pointer);
  return report.contains(place) && report[place].is_string() ? report[place].get<std::string>() : "";
}

bool RunSummary::has(const std::string& pointer) const { return report.contains(Report::json_pointer(pointer)); }

double RunSummary::tflops() const { return number("/time_us") > 0 ? number("/flops") / number("/time_us") / 1e6 : 0; }

std::string RunSummary::verdict_share(std::size_t rank) const {
  const std::string share = fmt::format("/verdict/shares/{}/", rank);
  const std::string cause = text(share + "text");
  return cause.empty() ? "" : fmt::format("{} {}", systole::report::percent(number(share + "share")), cause);
}

}  // namespace systole::cli
