#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <systole/html/pages.hpp>

#include "run_summary.hpp"

namespace systole::cli {

struct ComparedRun {
  std::string platform;  ///< As the user named it.
  RunSummary run;
};

// Speeds are relative to the first run that is done.

void write_comparison_text(std::ostream& out, std::span<const ComparedRun> runs);
void write_comparison_json(std::ostream& out, const std::string& workload, std::span<const ComparedRun> runs);
ComparePage comparison_page(const std::string& workload, std::span<const ComparedRun> runs);

}  // namespace systole::cli
