#pragma once

#include <iosfwd>
#include <systole/report/run_record.hpp>

namespace systole {

/// The time, the utilisation, what bounds the run, and where each unit's cycles went.
void write_text_report(std::ostream& out, const RunRecord& run);

/// The units as a summary lists them: like ones, such as a GPU's SMs or a slice's chips, have their cycles added up.
std::vector<UnitRecord> unit_rows(const RunRecord& run);

}  // namespace systole
