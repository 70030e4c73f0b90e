#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "child_runs.hpp"

namespace systole::cli {

enum class RunOutcome : std::uint8_t {
  kDone,
  kImpossible,  ///< Refused as bad input.
  kFailed,      ///< The simulated program's fault.
  kCrashed,     ///< The host's fault, or Systole's, so another try may succeed.
  kNotRun,      ///< Likewise a cluster's.
};

/// Like "impossible: the tiles do not fit": on one line, and cut short if it is long.
std::string error_text(RunOutcome outcome, std::string_view reason);

/// The reverse. Text that error_text did not make counts as kNotRun.
RunOutcome outcome_of(std::string_view error);

/// What came of a child's `run --json -`.
struct RunSummary {
  explicit RunSummary(const ChildResult& result);

  /// Of the report, by a JSON pointer like "/memory/hbm/read_bytes"; 0 or empty where it has none.
  double number(const std::string& pointer) const;
  std::string text(const std::string& pointer) const;
  bool has(const std::string& pointer) const;

  double tflops() const;

  /// Like "71.0% waiting for HBM", for the verdict's largest share at rank 0; empty past its last.
  std::string verdict_share(std::size_t rank) const;

  RunOutcome outcome = RunOutcome::kDone;
  std::string error;
  std::vector<std::string> warnings;
  nlohmann::ordered_json report;  ///< Without what grows with the run, such as units and steps.
};

}  // namespace systole::cli
