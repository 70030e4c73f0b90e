#pragma once

#include <iosfwd>
#include <systole/report/run_record.hpp>

namespace systole {

/// The keys are those of docs/reports.md.
void write_json_report(std::ostream& out, const RunRecord& run);

}  // namespace systole
