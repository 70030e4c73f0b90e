#pragma once

#include <iosfwd>
#include <string>
#include <systole/report/run_record.hpp>

namespace systole {

/// The summary's lines on energy and area.
void write_cost_text(std::ostream& out, const RunRecord& run);

/// Like "92.64 mJ".
std::string joules_text(double joules);

}  // namespace systole
